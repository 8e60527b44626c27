# A batch job whose allocations each take 1,000 MHz.
variable "id" { default = "work" }
variable "count" { default = 1 }
variable "priority" { default = 50 }

job "work" {
  id       = var.id
  name     = var.id
  type     = "batch"
  priority = var.priority

  group "main" {
    count = var.count

    task "main" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["3600"]
      }
      resources {
        cpu    = 1000
        memory = 256
      }
    }
  }
}
