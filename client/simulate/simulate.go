// Package simulate joins nodes that run nothing to a cluster, over the real node
// protocol. They report their tasks running at once, and complete when stopped
// or after the task's meta.simulate_run_for.
package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"drover/client/link"
	"drover/internal/model"
	"drover/internal/version"
)

// Config describes the nodes. A size left at 0 takes its default.
type Config struct {
	Servers []string // RPC addresses
	Token   string   // a simulator's join token, which decides the pool
	Nodes   int

	Cores    int
	CPU      int64 // MHz
	MemoryMB int64
	GPUs     int

	Logger *slog.Logger
	// OnReady is called once, when every node has been welcomed.
	OnReady func()
}

// The default size of a node.
const (
	DefaultCores    = 32
	DefaultCPU      = 100_000
	DefaultMemoryMB = 256 << 10
	diskMB          = 1_000_000
)

// MaxNodes is the most that one simulator runs.
const MaxNodes = 100_000

const (
	maxConnections = 4
	maxCores       = 4096
	racks          = 20
)

// Run simulates the nodes until ctx ends, or the servers have refused them all.
func Run(ctx context.Context, config Config) error {
	if config.Nodes < 1 || config.Nodes > MaxNodes {
		return fmt.Errorf("the number of nodes must be from 1 to %d, not %d", MaxNodes, config.Nodes)
	}
	if config.Cores < 0 || config.CPU < 0 || config.MemoryMB < 0 {
		return errors.New("a node's cores, CPU and memory cannot be negative")
	}
	if config.Cores > maxCores {
		return fmt.Errorf("a node can have at most %d cores, not %d", maxCores, config.Cores)
	}
	if config.GPUs < 0 || config.GPUs > MaxGPUs {
		return fmt.Errorf("a node can have from 0 to %d GPUs, not %d", MaxGPUs, config.GPUs)
	}
	sim := &simulator{config: config, ctx: ctx, log: cmp.Or(config.Logger, slog.Default())}
	sim.unwelcomed.Store(int64(config.Nodes))
	servers, err := link.New(link.Config{
		Servers:     config.Servers,
		JoinToken:   func(context.Context) (string, error) { return config.Token, nil },
		Connections: min(config.Nodes, maxConnections),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "the node is simulated: it has no processes, files or statistics", http.StatusBadRequest)
		}),
		Logger: sim.log,
	})
	if err != nil {
		return err
	}
	if err := servers.Join(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	return sim.run(servers)
}

type simulator struct {
	config Config
	log    *slog.Logger
	ctx    context.Context

	unwelcomed atomic.Int64 // nodes that have never been
	connected  atomic.Int64
	refused    atomic.Int64
}

func (s *simulator) run(servers *link.Link) error {
	group, ctx := errgroup.WithContext(s.ctx)
	context.AfterFunc(ctx, servers.Close)
	shape := s.shape()
	for i := range s.config.Nodes {
		n, info := &node{simulator: s}, describe(shape, i)
		n.session = servers.NewSession(model.NewID(), info, n)
		group.Go(func() error {
			err := n.session.Run(ctx)
			n.forgetAll()
			// One that is purged just leaves. One that never got in shows that the rest will not.
			if err == nil || !n.welcomed || s.refused.Add(1) == int64(s.config.Nodes) {
				return err
			}
			s.log.Warn("a simulated node leaves", "node", info.Name, "error", err)
			return nil
		})
	}
	return group.Wait()
}

func (s *simulator) arrived(first bool) {
	if s.connected.Add(1)+s.refused.Load() == int64(s.config.Nodes) {
		s.log.Info("all simulated nodes are connected", "nodes", s.connected.Load())
	}
	if first && s.unwelcomed.Add(-1) == 0 && s.config.OnReady != nil {
		s.config.OnReady()
	}
}

func (s *simulator) left() {
	if s.connected.Add(-1) == 0 && s.ctx.Err() == nil {
		s.log.Warn("the simulated nodes are out of touch with the servers; trying again")
	}
}

// shape returns what all the nodes have in common.
func (s *simulator) shape() model.NodeInfo {
	cores := cmp.Or(s.config.Cores, DefaultCores)
	total := model.Resources{CPU: cmp.Or(s.config.CPU, DefaultCPU), MemoryMB: cmp.Or(s.config.MemoryMB, DefaultMemoryMB), DiskMB: diskMB}
	total.Cores = int64(cores)
	info := model.NodeInfo{
		Datacenter: "dc1",
		Version:    version.Number,
		Attributes: map[string]string{
			"simulated":         "true",
			"drover.version":    version.Number,
			"nomad.version":     version.Nomad,
			"kernel.name":       "linux",
			"kernel.arch":       "x86_64",
			"kernel.version":    "6.1.0",
			"os.name":           "debian",
			"os.version":        "12",
			"cpu.arch":          "amd64",
			"cpu.modelname":     "Simulated",
			"cpu.numcores":      strconv.Itoa(cores),
			"cpu.frequency":     strconv.FormatInt(total.CPU/int64(cores), 10),
			"cpu.totalcompute":  strconv.FormatInt(total.CPU, 10),
			"memory.totalbytes": strconv.FormatInt(total.MemoryMB<<20, 10),
		},
		Drivers:      map[string]model.Driver{},
		Cores:        cores,
		Total:        total,
		NetworkModes: []string{model.BridgeMode, model.NoneMode},
		DynamicPorts: model.PortRange{First: 20000, Last: 32000},
	}
	for _, name := range []string{model.RawExecDriver, model.ExecDriver, model.DockerDriver, "java", "qemu", "podman"} {
		info.Drivers[name] = model.Driver{Healthy: true, Description: "Simulated"}
		info.Attributes["driver."+name] = "1"
	}
	equip(&info, s.config.GPUs)
	return info
}

// describe returns node i. Its address is on loopback, so it names no real host.
func describe(info model.NodeInfo, i int) *model.NodeInfo {
	info.Name = fmt.Sprintf("sim-%04d", i)
	info.Address = fmt.Sprintf("127.%d.%d.%d", 1+i>>16, i>>8&0xff, i&0xff)
	info.GPUs = numberGPUs(info.GPUs, i)
	info.Attributes = maps.Clone(info.Attributes)
	info.Attributes["unique.hostname"] = info.Name
	info.Attributes["unique.network.ip-address"] = info.Address
	info.Meta = map[string]string{"rack": "r" + strconv.Itoa(i%racks), "tier": "standard"}
	if i/racks%2 == 0 {
		info.Meta["tier"] = "fast"
	}
	return &info
}
