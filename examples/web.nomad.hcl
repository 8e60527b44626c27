# A service of two web servers, each on a free port that the scheduler picks.
# The nodes need python3.
#
#   drover job run examples/web.nomad.hcl
#   drover job status web
#   drover alloc status ALLOCATION    (shows the address)

job "web" {
  group "web" {
    count = 2

    network {
      port "http" {}
    }

    update {
      max_parallel     = 1
      min_healthy_time = "5s"
    }

    task "serve" {
      driver = "raw_exec"

      config {
        command = "python3"
        args = [
          "-m", "http.server", "${NOMAD_PORT_http}",
          "--bind", "${NOMAD_IP_http}",
          "--directory", "${NOMAD_TASK_DIR}",
        ]
      }

      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
