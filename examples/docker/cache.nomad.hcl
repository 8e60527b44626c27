# Redis in a container, with a mapped port, a check and an action.
# The nodes need Docker, and the image or a way to pull it.
#
#   drover job run examples/docker/cache.nomad.hcl
#   drover service info cache
#   drover job action -job cache size

job "cache" {
  group "cache" {
    network {
      port "redis" {
        to = 6379
      }
    }

    service {
      name = "cache"
      port = "redis"

      check {
        type     = "tcp"
        interval = "10s"
        timeout  = "2s"
      }
    }

    task "redis" {
      driver = "docker"

      config {
        image = "redis:7"
        args  = ["--maxmemory", "200mb"]
        ports = ["redis"]
      }

      action "size" {
        command = "redis-cli"
        args    = ["dbsize"]
      }

      resources {
        cpu    = 500
        memory = 256
      }
    }
  }
}
