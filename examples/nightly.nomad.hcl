# A periodic job: each launch is a child job of its own.
#
#   drover job run examples/nightly.nomad.hcl
#   drover job periodic force nightly   (launches it now)
#   drover job status nightly           (lists the children, and the next launch)

job "nightly" {
  type = "batch"

  periodic {
    crons            = ["30 4 * * *"]
    time_zone        = "Europe/Paris"
    prohibit_overlap = true
  }

  group "report" {
    task "df" {
      driver = "raw_exec"

      config {
        command = "df"
        args    = ["-h", "/"]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
