# Variables, locals and a dynamic block: one group of workers for each queue.
#
#   drover job plan -var 'queues={mail=3, video=1}' examples/workers.nomad.hcl
#   drover job run -var 'queues={mail=3, video=1}' examples/workers.nomad.hcl

variable "queues" {
  description = "How many workers each queue has."
  type        = map(number)
  default     = { mail = 2, reports = 1 }
}

variable "environment" {
  type    = string
  default = "staging"

  validation {
    condition     = contains(["staging", "production"], var.environment)
    error_message = "The environment must be staging or production."
  }
}

locals {
  memory = var.environment == "production" ? 128 : 32
}

job "workers" {
  meta {
    environment = var.environment
  }

  dynamic "group" {
    for_each = var.queues
    labels   = [group.key]

    content {
      count = group.value

      task "work" {
        driver = "raw_exec"

        config {
          command = "/bin/sh"
          args    = ["-c", "while true; do echo \"worker $NOMAD_ALLOC_INDEX polls $QUEUE\"; sleep 10; done"]
        }

        env {
          QUEUE = "${var.environment}/${group.key}"
        }

        resources {
          cpu    = 50
          memory = local.memory
        }
      }
    }
  }
}
