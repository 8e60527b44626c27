package agentcmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"
)

// unsupported lists the flags of Nomad's agent that Drover does not honour. They are
// parsed, so that each can be answered by name.
var unsupported = []struct {
	switches, valued string // names, separated by spaces
	refused          bool
	reason           string
}{
	{switches: "dev-connect dev-consul dev-vault", refused: true, reason: "Drover uses neither Consul nor Vault; use -dev"},
	{valued: "client-intro-token", refused: true, reason: "use -join-token"},
	{valued: "preferred-address-family", refused: true, reason: "choose the address with -network-interface"},
	{valued: "plugin-dir", reason: "Drover loads no plugins"},
	{valued: "host-volumes-dir host-volume-plugin-dir", reason: "Drover has no dynamic host volumes; declare each in a host_volume block"},
	{valued: "network-speed", reason: "Drover does not schedule bandwidth"},
	{valued: "raft-protocol", reason: "Drover speaks Raft protocol 3"},
	{valued: "acl-replication-token", reason: "Drover does not federate regions"},
	{switches: "rejoin", reason: "a server joins those in -retry-join at every start"},
	{switches: "log-include-location", reason: "log lines do not name source files"},
	{switches: "eventlog", valued: "eventlog-level", reason: "logs go to the terminal, and to log_file"},
	{
		switches: `consul-auto-advertise consul-checks-use-advertise consul-client-auto-join consul-server-auto-join
			consul-ssl consul-verify-ssl`,
		valued: `consul-address consul-auth consul-token consul-ca-file consul-cert-file consul-key-file
			consul-client-service-name consul-client-http-check-name consul-client-failures-before-critical
			consul-client-failures-before-warning consul-server-service-name consul-server-http-check-name
			consul-server-serf-check-name consul-server-rpc-check-name consul-server-failures-before-critical
			consul-server-failures-before-warning`,
		reason: "Drover does not use Consul",
	},
	{
		switches: "vault-enabled vault-allow-unauthenticated vault-tls-skip-verify",
		valued: `vault-address vault-token vault-create-from-role vault-ca-file vault-ca-path vault-cert-file
			vault-key-file vault-tls-server-name`,
		reason: "Drover does not use Vault",
	},
}

func unsupportedFlags() []cli.Flag {
	var flags []cli.Flag
	for _, group := range unsupported {
		for name := range strings.FieldsSeq(group.switches) {
			flags = append(flags, &cli.BoolFlag{Name: name, Hidden: true})
		}
		for name := range strings.FieldsSeq(group.valued) {
			flags = append(flags, &cli.StringFlag{Name: name, Hidden: true})
		}
	}
	return flags
}

func checkUnsupported(cmd *cli.Command) (warnings []string, err error) {
	for _, group := range unsupported {
		for name := range strings.FieldsSeq(group.switches + " " + group.valued) {
			switch {
			case !cmd.IsSet(name):
			case group.refused:
				err = errors.Join(err, fmt.Errorf("-%s is not supported: %s", name, group.reason))
			default:
				warnings = append(warnings, fmt.Sprintf("-%s is ignored: %s", name, group.reason))
			}
		}
	}
	return warnings, err
}
