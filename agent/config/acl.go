package config

import (
	"regexp"
	"time"
)

var hostAndPort = regexp.MustCompile(`^([a-zA-Z0-9_.-]+|\[[0-9a-fA-F:.]+\])(:[1-9][0-9]{0,4})?$`)

func (a *ACL) resolve(r *report) {
	orDefault(&a.TokenMinTTL, time.Second)
	r.require(a.TokenMaxTTL == 0 || a.TokenMaxTTL >= a.TokenMinTTL, "acl.token_max_expiration_ttl is below acl.token_min_expiration_ttl")
	for _, host := range a.AuthAllowedHosts {
		r.require(hostAndPort.MatchString(host),
			"acl.auth_allowed_hosts: %q is not HOST or HOST:PORT; it takes no scheme, path or wildcard, and IPv6 goes in brackets", host)
	}
}
