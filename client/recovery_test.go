package client_test

import (
	"errors"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/client"
	"drover/client/fingerprint"
	"drover/client/localstate"
	"drover/internal/model"
)

// damages are what may have become of the database while the agent was away.
var damages = map[string]func(path string) error{
	"intact":    func(string) error { return nil },
	"missing":   os.Remove,
	"empty":     func(path string) error { return os.Truncate(path, 0) },
	"cut short": func(path string) error { return os.Truncate(path, 9000) },
}

func TestTasksOutliveTheAgent(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			const stoppable = "trap 'echo stopped; exit' INT; echo run; " + idle
			running := batch("echo run; " + untilGo + "exit 4")
			finishes := batch("echo run; " + untilGo + "echo done")
			lost, forgotten := service(stoppable), service(stoppable)
			h := newHarness(t).start(running, finishes, lost, forgotten)
			began := h.Await(running, model.AllocRunning)[0].StartedAt
			h.awaitOutput(finishes, "run\n")
			h.awaitOutput(lost, "run\n")
			h.awaitOutput(forgotten, "run\n")
			id := h.client.NodeID()

			h.stop()
			h.check(damage(filepath.Join(h.config.StateDir, localstate.File)))
			h.letGo(finishes)
			h.awaitOutput(finishes, "run\ndone\n")
			h.start(running, finishes, lost.Lost())

			if got := h.Await(running, model.AllocRunning)[0].StartedAt; got != began || h.Hello.Node != id {
				t.Errorf("node %v runs a task from %v, want node %v and %v", h.Hello.Node, got, id, began)
			}
			h.Await(finishes, model.AllocComplete)
			h.awaitOutput(lost, "run\nstopped\n")
			h.eventually("the unassigned allocation to go", func() bool { return !h.exists(forgotten) })
			h.letGo(running)
			if events := h.Await(running, model.AllocFailed)[0].Events; events[len(events)-2].ExitCode != 4 {
				t.Errorf("the exit code is not among %+v", events)
			}
			h.wantOutput(running, "run\n")
			h.wantOutput(finishes, "run\ndone\n")
			if warned, want := h.log.has("state file is damaged"), name == "empty" || name == "cut short"; warned != want {
				t.Errorf("warned of damage: %v, want %v", warned, want)
			}
		})
	}
}

func TestAfterRebootOnlyWhatIsStillWantedStarts(t *testing.T) {
	wanted, lost := service("echo run; "+idle), service("echo run; "+idle)
	h := newHarness(t)
	h.config.StopTasksOnClose = true
	h.start(wanted, lost)
	h.awaitOutput(wanted, "run\n")
	h.awaitOutput(lost, "run\n")
	h.Await(wanted, model.AllocRunning)
	h.Await(lost, model.AllocRunning)
	h.stop()
	// A power loss leaves no exit status.
	exits, _ := filepath.Glob(filepath.Join(h.config.StateDir, "runs/*/*/exit.json"))
	for _, path := range exits {
		h.check(os.Remove(path))
	}

	h.start(wanted, lost.Lost())
	if state := h.Await(wanted, model.AllocRunning)[0]; state.Restarts != 1 {
		t.Errorf("the task is %+v, want one restart", state)
	}
	h.awaitOutput(wanted, "run\nrun\n")
	h.stop()
	h.wantOutput(lost, "run\n")
}

func TestRestartDelaySurvivesTheAgent(t *testing.T) {
	alloc := service("echo run")
	alloc.Job.Groups[0].Tasks[0].Restart = model.Restart{Attempts: 1, Interval: 2 * time.Hour, Delay: time.Hour}
	h := newHarness(t).start(alloc)
	h.Await(alloc, model.AllocPending)
	h.stop()
	h.start(alloc).Await(alloc, model.AllocPending)
	h.wantEvents(h.Assign(alloc.Stopped()).Await(alloc, model.AllocComplete)[0], "Received, Task Setup, Started, Terminated, Restarting, Killed")
}

func TestSetupErrors(t *testing.T) {
	h := newHarness(t).start()
	for want, change := range map[string]func(*client.Config){
		"another agent is using":  func(c *client.Config) { c.StateDir = h.config.StateDir },
		"no server to contact":    func(c *client.Config) { c.Servers = nil },
		"host:port":               func(c *client.Config) { c.Servers = []string{"localhost"} },
		"network_interface":       func(c *client.Config) { c.NetworkInterface = "nothing0" },
		"client.reservable_cores": func(c *client.Config) { c.ReservableCores = []uint16{60000} },
		"client.host_volume":      func(c *client.Config) { c.HostVolumes = map[string]model.HostVolume{"v": {Path: "/nothing"}} },
		"client.reserved":         func(c *client.Config) { c.Reserved.MemoryMB = 1001 },
	} {
		config := h.config
		config.StateDir = t.TempDir()
		change(&config)
		if _, err := client.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one with %q", err, want)
		}
	}

	config := h.config
	config.StateDir, config.JoinToken = t.TempDir(), nil
	stray, err := client.New(config)
	h.check(err)
	if _, refused := errors.AsType[*client.RefusedError](stray.Run(t.Context())); !refused {
		t.Error("a client with no identity and no token was not refused")
	}
}

func TestWhatTheNodeOffers(t *testing.T) {
	h := newHarness(t)
	usable, err := fingerprint.UsableCores()
	h.check(err)
	h.config.ReservedCores, h.config.RawExec.Enabled = usable[:1], false
	h.config.HostNetworks = map[string]client.HostNetwork{
		"near": {CIDR: netip.MustParsePrefix("127.0.0.0/8")}, "far": {CIDR: netip.MustParsePrefix("192.0.2.0/31"), Interface: "lo"},
	}
	denied := batch("true")
	h.start(denied).Await(denied, model.AllocFailed)
	info := h.Hello.Info
	if info.Drivers[model.RawExecDriver].Healthy || !maps.Equal(info.HostNetworks, map[string]string{"near": "127.0.0.1"}) {
		t.Errorf("the node offers drivers %v and networks %v", info.Drivers, info.HostNetworks)
	}
	if cores := slices.Concat(info.NUMA...); len(cores) != len(usable)-1 || info.Total.Cores != int64(len(cores)) || slices.Contains(cores, usable[0]) {
		t.Errorf("of cores %v the node offers %v, and counts %d", usable, cores, info.Total.Cores)
	}
}
