package agent

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"drover/agent/config"
	"drover/client"
	"drover/internal/model"
	"drover/internal/state"
)

// Describe returns what the client of an agent with this configuration would say of its machine.
func Describe(cfg *config.Config) (model.NodeInfo, error) {
	return client.Describe((&agent{config: cfg}).clientConfig())
}

func (a *agent) startClient() error {
	node := a.clientConfig()
	if node.StateDir == "" || node.AllocDir == "" {
		scratch, err := a.scratchDir()
		if err != nil {
			return err
		}
		node.StateDir = cmp.Or(node.StateDir, filepath.Join(scratch, "client"))
		node.AllocDir = cmp.Or(node.AllocDir, filepath.Join(scratch, "alloc"))
	}
	var err error
	if a.client, err = client.New(node); err != nil {
		return err
	}
	if a.config.Telemetry.PublishNodeMetrics {
		a.metrics.MustRegister(a.client.NodeMetrics())
	}
	if a.config.Telemetry.PublishAllocationMetrics {
		a.metrics.MustRegister(a.client.AllocMetrics())
	}

	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	a.onStop(func() {
		stop()
		<-done
	})
	go func() {
		defer close(done)
		if err := a.client.Run(ctx); err != nil {
			a.fail(err)
		}
	}()
	return nil
}

// awaitOwnNode holds a lone agent's API back until its node has joined, so that a
// job run at once finds it. Requests wait in the listener's queue meanwhile.
func (a *agent) awaitOwnNode() {
	if a.client == nil || a.server == nil || a.config.Server.BootstrapExpect != 1 {
		return
	}
	changed, stop := a.server.State().Watch(state.Topic{Table: state.Nodes})
	defer stop()
	patience := time.After(time.Second) // its pool may not exist yet
	for a.server.State().Snapshot().Node(a.client.NodeID()) == nil {
		select {
		case <-changed:
		case <-patience:
			return
		}
	}
}

// scratchDir makes a folder that lasts as long as the agent.
func (a *agent) scratchDir() (string, error) {
	dir, err := os.MkdirTemp("", "drover-dev-")
	if err != nil {
		return "", err
	}
	a.onStop(func() { os.RemoveAll(dir) })
	return dir, os.Chmod(dir, 0o711) // tasks may run as other users
}

func (a *agent) clientConfig() client.Config {
	cfg := a.config.Client
	node := client.Config{
		StateDir: cfg.StateDir, AllocDir: cfg.AllocDir,
		Name: a.config.Name, Datacenter: a.config.Datacenter, Class: cfg.NodeClass, Pool: cfg.NodePool, Meta: cfg.Meta,
		Servers: cfg.Servers, Inspector: a.inspector,

		NetworkInterface: cfg.NetworkInterface,
		CPUTotalMHz:      cfg.Total.CPU,
		MemoryTotalMB:    cfg.Total.MemoryMB,
		DiskTotalMB:      cfg.Total.DiskMB,
		CPUClass:         cfg.CPUClass,
		Reserved:         cfg.Reserved,
		ReservedPorts:    cfg.ReservedPorts,
		DynamicPorts:     cfg.DynamicPorts,

		MaxKillTimeout:    cfg.MaxKillTimeout,
		EnvDenylist:       cfg.EnvDenylist,
		DisableRemoteExec: cfg.DisableRemoteExec,

		RawExec: cfg.RawExec, Exec: cfg.Exec, Docker: cfg.Docker, GPU: cfg.GPU,
		ReservableCores: cfg.ReservableCores, ReservedCores: cfg.ReservedCores,
		HostVolumes: cfg.HostVolumes, HostNetworks: cfg.HostNetworks,
		Network: cfg.Network, Artifact: cfg.Artifact, Template: cfg.Template,

		GCInterval:         cfg.GCInterval,
		GCMaxAllocs:        cfg.GCMaxAllocs,
		GCDiskUsagePercent: cfg.GCDiskUsageThreshold,
		MinFreeDiskMB:      int64(cfg.MinFreeDiskMB),
		StopTasksOnClose:   a.config.Dev,
		Logger:             a.log,
	}
	if a.server != nil {
		// The pool that it names may be created later, through this very agent.
		node.Servers = append([]string{a.server.Cluster().RPCAddr()}, node.Servers...)
		node.JoinToken, node.RetryRefusedJoin = a.server.LocalJoinToken, true
	}
	if cfg.JoinToken != "" {
		node.JoinToken = func(context.Context) (string, error) { return string(cfg.JoinToken), nil }
	}
	return node
}
