job "blocks" {
  id          = "blocks-1"
  datacenters = ["a"]
  priority    = "60"
  region      = null
  meta        = { "a.b" = 1, on = true }

  constraint { distinct_hosts = true }
  constraint {
    distinct_property = "${meta.rack}"
    value             = 2
  }
  constraint {
    attribute = attr.kernel.version
    version   = ">= 5"
  }
  affinity {
    attribute = "${node.class}"
    value     = "fast"
    weight    = -50
  }
  spread {
    target "a" { percent = 70 }
  }
  periodic { crons = ["@daily"] }
  multiregion {
    region "west" { count = 1 }
  }
  vault { role = "job" }
  secret "shared" {
    provider = "nomad"
    path     = "a/b"
  }

  group "web" {
    vault { role = "group" }
    scaling { max = 3 }
    volume "data" { source = "data" }
    network {
      mode = "cni/mesh"
      cni { args = { a = 1 } }
      port "any" {}
      port "http" { static = "80" }
    }
    service {
      port = 8080
      check {
        interval = "1m30s"
        header { Accept = ["a", "b"] }
      }
      connect {
        gateway {
          proxy {
            envoy_gateway_bind_addresses "all" { port = 1 }
          }
        }
      }
    }

    task "server" {
      kill_timeout = 5
      env { N = 1.50 }
      identity { name = "extra" }
      identity { env = true }
      scaling "cpu" { min = 1 }
      action "ls" { command = "ls" }
      resources {
        device "nvidia/gpu" {
          constraint { set_contains = "a,b" }
        }
      }
      template {
        data = <<-EOT
          ${file("files/motd.txt")} to ${NOMAD_TASK_NAME}
            {{ env "HOME" }}
        EOT
        change_script { command = "reload" }
      }
      config {
        labels = { a = { b = 1 } }
        mount { target = "/a" }
        mount { target = "/b" }
        check "x" "y" {}
      }
    }
  }

  task "alone" {}
}
