locals {
  groups = { for name in local.names : name => strlen(name) }
  names  = ["db", "web"]
}

job "dynamic" {
  dynamic "group" {
    for_each = local.groups
    labels   = [group.key]
    content {
      count = group.value
      task "first" {}
      dynamic "task" {
        for_each = group.key == "web" ? ["a"] : []
        iterator = it
        labels   = ["${group.key}-${it.value}"]
        content {
          env { AT = "${it.key} ${NOMAD_DC}" }
          constraint {
            attribute = "$${meta.${group.key}}"
            is_set    = true
          }
          config {
            dynamic "mount" {
              for_each = local.names
              content { target = "/${mount.value}/${it.value}" }
            }
          }
        }
      }
      task "last" {}
    }
  }
}
