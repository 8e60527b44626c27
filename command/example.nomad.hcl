# Start an agent with `drover agent -dev`, and in another terminal:
#
#   drover job run example.nomad.hcl
#   drover alloc logs -f -job example
#   drover job stop example
job "example" {
  # A service is kept running. The other types are batch, system and sysbatch.
  type = "service"

  # A group's tasks run together on one node, as one allocation.
  group "clock" {
    count = 1

    # A changed job is rolled out this many allocations at a time, and each
    # must run this long before the next are replaced.
    update {
      max_parallel     = 1
      min_healthy_time = "5s"
    }

    task "tick" {
      # raw_exec starts a process on the node, with no isolation.
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "while true; do echo \"$GREETING, it is $(date)\"; sleep 5; done"]
      }

      env {
        GREETING = "Hello from ${NOMAD_ALLOC_NAME}"
      }

      # What the scheduler sets aside on the node, in MHz and MiB.
      resources {
        cpu    = 100
        memory = 32
      }
    }
  }
}
