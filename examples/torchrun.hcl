# Distributed PyTorch training as a gang: every member is placed, or none is.
# It needs nodes with GPUs, and PyTorch and the script where an exec task sees them.
#
#   drover job run -var members=4 -var script=/usr/local/src/train.py examples/torchrun.hcl

variable "members" {
  type    = number
  default = 2
}

variable "gpus" {
  description = "GPUs of each member."
  type        = number
  default     = 8
}

variable "cpu" {
  description = "MHz of each member."
  type        = number
  default     = 32000
}

variable "memory" {
  description = "MiB of each member."
  type        = number
  default     = 131072
}

variable "torchrun" {
  type    = string
  default = "torchrun"
}

variable "script" {
  type    = string
  default = "/usr/local/src/train.py"
}

job "torchrun" {
  type        = "batch"
  all_at_once = true

  group "member" {
    count = var.members

    network {
      port "master" {}
    }

    task "train" {
      driver = "exec"

      config {
        command = var.torchrun
        args = [
          "--nnodes=${DROVER_GANG_SIZE}",
          "--node-rank=${DROVER_GANG_RANK}",
          "--master-addr=${DROVER_GANG_ADDRESS}",
          "--master-port=${DROVER_GANG_PORT_master}",
          "--nproc-per-node=${var.gpus}",
          var.script,
        ]
      }

      resources {
        cpu    = var.cpu
        memory = var.memory

        device "nvidia/gpu" {
          count = var.gpus
        }
      }
    }
  }
}
