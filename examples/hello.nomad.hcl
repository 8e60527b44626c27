# A batch job that prints a greeting and ends.
#
#   drover job run -var name=Ada examples/hello.nomad.hcl
#   drover alloc logs -job hello

variable "name" {
  description = "Whom to greet."
  type        = string
  default     = "world"
}

job "hello" {
  type = "batch"

  group "hello" {
    task "greet" {
      driver = "raw_exec"

      config {
        command = "echo"
        args    = ["Hello, ${var.name}, from ${NOMAD_ALLOC_NAME} on ${node.unique.name}!"]
      }

      resources {
        cpu    = 50
        memory = 16
      }
    }
  }
}
