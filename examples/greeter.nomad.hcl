# A service with a health check, a page rendered from a variable, and canary updates.
# The nodes need python3.
#
#   drover job run examples/greeter.nomad.hcl
#   drover service info greeter                       (shows the addresses)
#   drover var put nomad/jobs/greeter greeting=Ahoy   (the page changes; nothing restarts)
#   drover job run -detach -var release=2 examples/greeter.nomad.hcl
#   drover job promote greeter                        (once the canary is healthy)

variable "release" {
  type    = string
  default = "1"
}

job "greeter" {
  group "web" {
    count = 2

    network {
      port "http" {}
    }

    update {
      canary           = 1
      auto_revert      = true
      min_healthy_time = "1s"
    }

    # The time that clients have to notice that an instance has left the catalogue.
    shutdown_delay = "1s"

    service {
      name        = "greeter"
      port        = "http"
      tags        = ["live"]
      canary_tags = ["canary"]

      check {
        type     = "http"
        path     = "/"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "serve" {
      driver = "raw_exec"

      config {
        command = "python3"
        args    = ["-m", "http.server", "${NOMAD_PORT_http}", "--bind", "${NOMAD_IP_http}", "--directory", "${NOMAD_TASK_DIR}"]
      }

      template {
        destination = "local/index.html"
        change_mode = "noop"
        data        = <<-EOT
          {{- $greeting := "Hello" -}}
          {{- if nomadVarExists "nomad/jobs/greeter" }}{{ $greeting = (nomadVar "nomad/jobs/greeter").greeting }}{{ end -}}
          {{ $greeting }} from release ${var.release}
        EOT
      }

      resources {
        cpu    = 50
        memory = 64
      }
    }
  }
}
