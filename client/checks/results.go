package checks

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Result is the state of one check, as the API shows it.
type Result struct {
	ID         string
	Check      string
	Group      string
	Task       string `json:",omitempty"`
	Service    string
	Mode       string // healthiness, or readiness if updates ignore it
	Status     string // pending, success, warning or failure
	StatusCode int    `json:",omitempty"`
	Output     string
	Timestamp  int64
}

// Results returns the state of every check by its ID. name is the allocation's, such as web.app[2].
func (m *Monitor) Results(name string) map[string]Result {
	results := map[string]Result{}
	if m == nil {
		return results
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.services {
		for i, c := range s.checks {
			sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %q %d", name, c.owner, c.service, s.Port, c.Name, i))
			r := Result{
				ID: hex.EncodeToString(sum[:16]), Check: c.Name, Group: name, Task: c.owner, Service: c.service, Mode: "healthiness",
				Status: string(c.status), StatusCode: c.last.code, Output: c.last.output, Timestamp: c.last.at.Unix(),
			}
			if c.OnUpdate == "ignore" {
				r.Mode = "readiness"
			}
			results[r.ID] = r
		}
	}
	return results
}
