name = "ml"

quota {
  min_priority = 10
  cpu          = 6000
}
guarantee {
  pool = "fleet"
  cpu  = 4000
}
node_pool_config { default = "fleet" }
