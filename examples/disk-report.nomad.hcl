# A system job: one copy on every Linux node, including those that join later.
#
#   drover job run examples/disk-report.nomad.hcl
#   drover alloc logs -f -job disk-report

job "disk-report" {
  type = "system"

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  group "report" {
    task "df" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "while true; do df -h /; sleep 60; done"]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
