package artifact

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock"
)

// Config is the client's artifact block. A limit that is zero has its default, and a negative one is lifted.
type Config struct {
	HTTPTimeout   time.Duration
	GitTimeout    time.Duration
	HTTPMaxSize   int64
	UnpackedSize  int64
	UnpackedFiles int

	// DisableIsolation lets the child see all the files that its user may.
	DisableIsolation bool
	// ExtraPaths are shown to it besides, each as TYPE:MODE:PATH, such as d:r:/opt/certs.
	ExtraPaths []string
	// Environment names the agent's variables that it inherits, besides those for proxies and certificates.
	Environment []string
}

func (c *Config) complete() {
	c.HTTPTimeout = cmp.Or(c.HTTPTimeout, 30*time.Minute)
	c.GitTimeout = cmp.Or(c.GitTimeout, 30*time.Minute)
	c.HTTPMaxSize = cmp.Or(c.HTTPMaxSize, 100e9)
	c.UnpackedSize = cmp.Or(c.UnpackedSize, 100e9)
	c.UnpackedFiles = cmp.Or(c.UnpackedFiles, 4096)
}

// Validate checks ExtraPaths.
func (c Config) Validate() error {
	_, err := c.extraRules()
	return err
}

func (c Config) extraRules() (rules []landlock.Rule, err error) {
	for _, text := range c.ExtraPaths {
		kind, rest, _ := strings.Cut(text, ":")
		mode, path, _ := strings.Cut(rest, ":")
		if kind != "d" && kind != "f" || mode == "" || strings.Trim(mode, "rwcx") != "" || !filepath.IsAbs(path) {
			return nil, fmt.Errorf("%q is not TYPE:MODE:PATH, with d or f, some of rwcx, and an absolute path", text)
		}
		rule := landlock.ROFiles
		switch writes := strings.ContainsAny(mode, "wc"); {
		case kind == "d" && writes:
			rule = landlock.RWDirs
		case kind == "d":
			rule = landlock.RODirs
		case writes:
			rule = landlock.RWFiles
		}
		rules = append(rules, rule(path).IgnoreIfMissing())
	}
	return rules, nil
}

func (c Config) environment(scratch string) []string {
	env := []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + scratch, "TMPDIR=" + scratch}
	usual := []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"}
	for _, name := range slices.Concat(usual, c.Environment) {
		name = strings.TrimSpace(name)
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
