package config

import (
	"testing"
	"time"
)

func TestACL(t *testing.T) {
	cfg, _ := mustLoad(t, "", Flags{Dev: true})
	equal(t, "acl", cfg.ACL, ACL{TokenMinTTL: time.Second})
	equal(t, "audit_retention", cfg.Server.AuditRetention, 2160*time.Hour)

	for text, want := range map[string]string{
		`acl { auth_allowed_hosts = ["https://sso.test"] }`:                        "is not HOST or HOST:PORT",
		`acl { auth_allowed_hosts = ["*.test"] }`:                                  "is not HOST or HOST:PORT",
		`acl { token_min_expiration_ttl = "2h", token_max_expiration_ttl = "1h" }`: "is below",
	} {
		_, _, err := load(paths(t, aClient+text), Flags{}, fakeHost(""))
		wantError(t, text, err, want)
	}
}
