package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"drover/drivers"
	"drover/internal/model"
)

// argSeparators cannot be quoted in CNI's arguments.
const argSeparators = ";="

var validHostname = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// resolvConfs are tried in order. Where systemd-resolved is the host's resolver, the second names its servers.
var resolvConfs = []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"}

// resolve expands the references in spec, and checks that each text is then still one word of its file.
func resolve(spec model.Network, expand func(string) string) (model.Network, error) {
	out := model.Network{Mode: spec.Mode, Hostname: expand(spec.Hostname), CNIArgs: map[string]string{}}
	if out.Hostname != "" && !validHostname.MatchString(out.Hostname) {
		return out, fmt.Errorf("network.hostname %q is not a host name of at most 64 characters", out.Hostname)
	}
	for key, value := range spec.CNIArgs {
		if value = expand(value); strings.ContainsAny(key+value, argSeparators) {
			return out, fmt.Errorf("network.cni.args %q: a name or value cannot hold any of %q", key, argSeparators)
		}
		out.CNIArgs[key] = value
	}
	if spec.DNS == nil {
		return out, nil
	}
	all := func(texts []string) (expanded []string) {
		for _, text := range texts {
			expanded = append(expanded, expand(text))
		}
		return expanded
	}
	out.DNS = &model.DNS{Servers: all(spec.DNS.Servers), Searches: all(spec.DNS.Searches), Options: all(spec.DNS.Options)}
	for _, word := range slices.Concat(out.DNS.Servers, out.DNS.Searches, out.DNS.Options) {
		if strings.ContainsFunc(word, unicode.IsSpace) {
			return out, fmt.Errorf("network.dns: %q is not one word", word)
		}
	}
	for _, server := range out.DNS.Servers {
		if _, err := netip.ParseAddr(server); err != nil {
			return out, fmt.Errorf("network.dns.servers: %q is not an IP address", server)
		}
	}
	return out, nil
}

// writeFiles writes in place, since running tasks may have the files mounted.
func writeFiles(dir string, n Network, dns *model.DNS) (mounts []drivers.Mount, err error) {
	files := [][2]string{{"resolv.conf", resolvConf(dns, hostDNS(n.Path != ""))}}
	if n.Path != "" {
		hosts := "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
		files = append(files, [2]string{"hosts", hosts + cmp.Or(n.Address, "127.0.0.1") + " " + n.Hostname + "\n"})
	}
	for _, file := range files {
		path := filepath.Join(dir, file[0])
		if err := cmp.Or(os.WriteFile(path, []byte(file[1]), 0o644), os.Chmod(path, 0o644)); err != nil {
			return nil, err
		}
		mounts = append(mounts, drivers.Mount{Source: path, Destination: "/etc/" + file[0], ReadOnly: true})
	}
	return mounts, nil
}

// resolvConf takes from the host what the job leaves out.
func resolvConf(job *model.DNS, host model.DNS) string {
	job = cmp.Or(job, &model.DNS{})
	or := func(first, second []string) []string {
		if len(first) > 0 {
			return first
		}
		return second
	}
	var text strings.Builder
	for _, server := range or(job.Servers, host.Servers) {
		fmt.Fprintln(&text, "nameserver", server)
	}
	if searches := or(job.Searches, host.Searches); len(searches) > 0 {
		fmt.Fprintln(&text, "search", strings.Join(searches, " "))
	}
	if options := or(job.Options, host.Options); len(options) > 0 {
		fmt.Fprintln(&text, "options", strings.Join(options, " "))
	}
	return text.String()
}

// hostDNS returns the host's configuration. From another namespace, its servers on loopback cannot be reached.
func hostDNS(isolated bool) (first model.DNS) {
	for i, path := range resolvConfs {
		text, _ := os.ReadFile(path) // a missing one names no server
		dns := parseResolvConf(string(text))
		dns.Servers = slices.DeleteFunc(dns.Servers, func(server string) bool {
			address, _ := netip.ParseAddr(server)
			return isolated && address.IsLoopback()
		})
		if len(dns.Servers) > 0 {
			return dns
		} else if i == 0 {
			first = dns
		}
	}
	return first
}

func parseResolvConf(text string) (dns model.DNS) {
	for line := range strings.Lines(text) {
		switch words := strings.Fields(line); {
		case len(words) < 2:
		case words[0] == "nameserver":
			dns.Servers = append(dns.Servers, words[1])
		case words[0] == "search" || words[0] == "domain":
			dns.Searches = words[1:]
		case words[0] == "options":
			dns.Options = append(dns.Options, words[1:]...)
		}
	}
	return dns
}
