name = "prod"

eviction { protected = true }
scheduler { dedicated_workers = 1 }
guarantee {
  pool = "fleet"
  cpu  = 3000
}
node_pool_config { default = "fleet" }
