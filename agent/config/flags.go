package config

import (
	"encoding"
	"strings"
	"time"
)

// Flags is what the command line says. A zero value leaves the files' setting alone, and
// lists add to the files' lists.
type Flags struct {
	Dev                                 bool
	Server, Client, ACLEnabled, LogJSON *bool

	Name, Region, Datacenter, DataDir, Bind, LogLevel string

	BootstrapExpect, RetryMax *int
	Encrypt                   string
	Join, RetryJoin           []string
	RetryInterval             time.Duration

	Servers                              []string // each may list several, separated by commas
	Meta                                 []string // KEY=VALUE
	JoinToken, NodeClass, NodePool       string
	NetworkInterface, AllocDir, StateDir string
}

func (flags Flags) apply(f *file, r *report) {
	override(&f.Name, flags.Name)
	override(&f.Region, flags.Region)
	override(&f.Datacenter, flags.Datacenter)
	override(&f.DataDir, flags.DataDir)
	override(&f.BindAddr, flags.Bind)
	overrideWith(&f.ACL.Enabled, flags.ACLEnabled)
	overrideWith(&f.LogJSON, flags.LogJSON)
	parseFlag("log-level", flags.LogLevel, &f.Level, r)
	flags.applyServer(&f.ServerBlock, r)
	flags.applyClient(&f.ClientBlock, r)
}

func (flags Flags) applyServer(s *serverBlock, r *report) {
	overrideWith(&s.Enabled, flags.Server)
	override(&s.Expect, flags.BootstrapExpect)
	parseFlag("encrypt", flags.Encrypt, &s.Key, r)
	s.StartJoin = append(s.StartJoin, parsePeers("join", flags.Join, r)...)
	s.RetryJoin = append(s.RetryJoin, parsePeers("retry-join", flags.RetryJoin, r)...)
	r.require(flags.RetryInterval >= 0, "-retry-interval must not be negative")
	override(&s.ServerJoin.RetryInterval, flags.RetryInterval)
	overrideWith(&s.ServerJoin.RetryMax, flags.RetryMax)
	overrideWith(&s.RetryMax, flags.RetryMax) // or a flag of 0 would fall back to it
}

func (flags Flags) applyClient(c *clientBlock, r *report) {
	overrideWith(&c.Enabled, flags.Client)
	override(&c.NodeClass, flags.NodeClass)
	override(&c.NodePool, flags.NodePool)
	override(&c.NetworkInterface, flags.NetworkInterface)
	override(&c.AllocDir, flags.AllocDir)
	override(&c.StateDir, flags.StateDir)
	c.Peers = append(c.Peers, parsePeers("servers", splitCommas(strings.Join(flags.Servers, ",")), r)...)
	if flags.JoinToken != "" {
		c.JoinToken, c.JoinTokenFile = Secret(flags.JoinToken), ""
	}
	for _, pair := range flags.Meta {
		key, value, found := strings.Cut(pair, "=")
		r.require(found && key != "", "-meta: %q is not KEY=VALUE", pair)
		if c.Meta == nil {
			c.Meta = map[string]string{}
		}
		c.Meta[key] = value
	}
}

func override[T comparable](setting *T, flag T) {
	var unset T
	if flag != unset {
		*setting = flag
	}
}

func overrideWith[T any](setting, flag *T) {
	if flag != nil {
		*setting = *flag
	}
}

func parseFlag(name, text string, into encoding.TextUnmarshaler, r *report) {
	if text != "" {
		err := into.UnmarshalText([]byte(text))
		r.require(err == nil, "-%s: %w", name, err)
	}
}

func parsePeers(name string, texts []string, r *report) []peer {
	peers := make([]peer, len(texts))
	for i, text := range texts {
		err := peers[i].UnmarshalText([]byte(text))
		r.require(err == nil, "-%s: %w", name, err)
	}
	return peers
}
