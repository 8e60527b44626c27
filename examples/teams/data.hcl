name = "data"

priority { max = 70 }
quota { cpu = 5000 }
scheduler { writes_per_second = 50 }
node_pool_config { default = "fleet" }
