package network

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"

	"github.com/containernetworking/cni/libcni"
)

const (
	// adminChain is consulted before the firewall plugin's own rules.
	adminChain = "DROVER-ADMIN"
	// leaseDir is shared by the agents of a host, as the bridge is, and a reboot empties it.
	leaseDir = "/run/drover/cni"
)

// Hairpin mode lets an allocation reach itself through the node's address.
const bridgeTemplate = `{
  "cniVersion": "0.4.0",
  "name": %[1]q,
  "plugins": [
    {
      "type": "bridge", "bridge": %[1]q,
      "isGateway": true, "forceAddress": true, "ipMasq": true, "hairpinMode": true,
      "ipam": {"type": "host-local", "ranges": [[{"subnet": %[2]q}]], "routes": [{"dst": "0.0.0.0/0"}], "dataDir": %[3]q}
    },
    {"type": "firewall", "backend": "iptables", "iptablesAdminChainName": %[4]q},
    {"type": "portmap", "capabilities": {"portMappings": true}, "snat": true}
  ]
}`

func (c *Config) bridgePlugins() (*libcni.NetworkConfigList, error) {
	return libcni.NetworkConfFromBytes(fmt.Appendf(nil, bridgeTemplate, c.Bridge, c.Subnet, leaseDir, adminChain))
}

// guardBridge adds the rules that the plugins lack, unless they are there.
func (c *Config) guardBridge(ctx context.Context) error {
	_ = iptables(ctx, "-N", adminChain) // if it is still missing, the next command says so
	for _, rule := range [][]string{
		// Where forwarding is dropped by default, as Docker has it, mapped ports must still be reached.
		{adminChain, "-o", c.Bridge, "-m", "conntrack", "--ctstate", "DNAT", "-j", "ACCEPT"},
		// To map ports on loopback, portmap lets the bridge carry such addresses. That must not open the host's own.
		{"INPUT", "-i", c.Bridge, "-d", "127.0.0.0/8", "-m", "conntrack", "!", "--ctstate", "RELATED,ESTABLISHED", "-j", "DROP"},
	} {
		if iptables(ctx, "-C", rule...) == nil {
			continue
		}
		if err := iptables(ctx, "-I", rule...); err != nil {
			return err
		}
	}
	return nil
}

func iptables(ctx context.Context, verb string, rule ...string) error {
	output, err := exec.CommandContext(ctx, "iptables", append([]string{"--wait", verb}, rule...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("iptables %s %s: %w: %s", verb, rule[0], err, bytes.TrimSpace(output))
	}
	return nil
}
