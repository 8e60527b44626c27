# Lifecycle hooks: one task prepares, one works and one reports, in a folder that they share.
#
#   drover job run examples/pipeline.nomad.hcl
#   drover alloc logs -job pipeline report

job "pipeline" {
  type = "batch"

  group "steps" {
    task "prepare" {
      lifecycle {
        hook = "prestart"
      }

      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "seq 100 > $NOMAD_ALLOC_DIR/data/numbers"]
      }
    }

    task "work" {
      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "cd $NOMAD_ALLOC_DIR/data && grep -c 7 numbers > result"]
      }
    }

    task "report" {
      lifecycle {
        hook = "poststop"
      }

      driver = "raw_exec"
      config {
        command = "/bin/sh"
        args    = ["-c", "echo $(cat $NOMAD_ALLOC_DIR/data/result) numbers have a 7"]
      }
    }
  }
}
