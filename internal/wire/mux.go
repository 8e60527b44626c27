package wire

import (
	"io"

	"github.com/hashicorp/yamux"
)

// MuxConfig returns the yamux settings of both ends of a node's connection.
func MuxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false // sessions have heartbeats of their own
	config.LogOutput = io.Discard  // each error also reaches the caller that it concerns
	return config
}
