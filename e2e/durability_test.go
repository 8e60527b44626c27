package e2e

import (
	"fmt"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// writeUntil registers jobs through each agent from several goroutines. Once enough
// are acknowledged it calls interrupt, stops when that returns, and returns their names.
func writeUntil(enough int, prefix string, through []*agent, interrupt func()) (acknowledged []string) {
	var mu sync.Mutex
	var writers sync.WaitGroup
	reached, over := make(chan struct{}), make(chan struct{})
	for w := range 8 {
		writers.Go(func() {
			for i := range 20_000 {
				select {
				case <-over:
					return
				default:
				}
				name := fmt.Sprintf("%s-%d-%d", prefix, w, i)
				if through[w%len(through)].register(name, 1) != nil {
					continue
				}
				mu.Lock()
				if acknowledged = append(acknowledged, name); len(acknowledged) == enough {
					close(reached)
				}
				mu.Unlock()
			}
		})
	}
	ended := make(chan struct{})
	go func() {
		writers.Wait()
		close(ended)
	}()
	select {
	case <-reached:
	case <-ended:
	}
	interrupt()
	close(over)
	<-ended
	return acknowledged
}

func (a *agent) demandJobs(names []string) {
	a.t.Helper()
	have := map[string]bool{}
	for _, stub := range await(a, "/v1/jobs", func([]*api.JobListStub) bool { return true }) {
		have[stub.ID] = true
	}
	for _, name := range names {
		if !have[name] {
			a.t.Fatalf("job %s was acknowledged, and is gone", name)
		}
	}
}

func TestKilledServerKeepsEveryAcknowledgedJob(t *testing.T) {
	t.Parallel()
	// Snapshots come so often that restarts meet both them and the log.
	a := startAgent(t, "server", noACL+`server { enabled = true, raft_snapshot_threshold = 100, raft_snapshot_interval = "50ms", raft_trailing_logs = 10 }`)
	var acknowledged []string
	for round := range 3 {
		acknowledged = append(acknowledged, writeUntil(300, fmt.Sprint("round", round), []*agent{a}, func() { a.kill() })...)
		a.start().demandJobs(acknowledged)
	}
	if len(acknowledged) < 900 {
		t.Errorf("only %d jobs were acknowledged", len(acknowledged))
	}
}
