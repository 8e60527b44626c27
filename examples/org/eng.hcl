# What the platform admin allows eng, and all below it.
name        = "eng"
description = "Engineering"

capabilities {
  enabled_task_drivers = ["raw_exec"]
}

max_token_ttl = "720h"
