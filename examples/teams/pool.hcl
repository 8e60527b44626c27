node_pool "fleet" {
  description = "What the three teams share"
}
