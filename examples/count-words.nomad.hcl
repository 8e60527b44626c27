# A parameterized job: each dispatch is a child job, with a payload and meta of its own.
#
#   drover job run examples/count-words.nomad.hcl
#   echo "to be or not to be" | drover job dispatch -meta title=Hamlet count-words -
#   drover alloc logs -job count-words/dispatch

job "count-words" {
  type = "batch"

  parameterized {
    payload       = "required"
    meta_required = ["title"]
  }

  group "count" {
    task "wc" {
      driver = "raw_exec"

      dispatch_payload {
        file = "text"
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"$NOMAD_META_title has $(wc -w < $NOMAD_TASK_DIR/text) words\""]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
