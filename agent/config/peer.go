package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	rpcPort  = 4647
	serfPort = 4648
)

var hostName = regexp.MustCompile(`^[\w.-]{1,254}$`)

// peer is an IP address or a host's name, with a port that is zero if none was written.
type peer struct {
	host string
	port uint16
}

func (p *peer) UnmarshalText(text []byte) error {
	address := strings.TrimSpace(string(text))
	if strings.Contains(address, "=") {
		// Such an entry may hold credentials, so it is not quoted.
		return errors.New("cloud auto-join and exec= are not supported: list the servers' addresses, or a DNS name for them")
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), "0"
	}
	number, portErr := strconv.ParseUint(port, 10, 16)
	if _, ipErr := netip.ParseAddr(host); portErr != nil || ipErr != nil && !hostName.MatchString(host) {
		return fmt.Errorf("%q is not an address: write HOST or HOST:PORT", address)
	}
	*p = peer{host, uint16(number)}
	return nil
}

// address returns host:port, with the given port if p has none.
func (p peer) address(port uint16) string {
	return net.JoinHostPort(p.host, strconv.Itoa(int(cmp.Or(p.port, port))))
}

// withPort returns the addresses of the peers, each once.
func withPort(port uint16, lists ...[]peer) []string {
	var addresses []string
	seen := map[string]bool{}
	for _, p := range slices.Concat(lists...) {
		// Generated files write an empty list as [""].
		if address := p.address(port); p.host != "" && !seen[address] {
			addresses, seen[address] = append(addresses, address), true
		}
	}
	return addresses
}
