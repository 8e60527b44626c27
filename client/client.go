// Package client is a node: it joins a cluster, runs the allocations that it is
// given and reports what becomes of them.
package client

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"drover/client/artifact"
	"drover/client/gpu"
	"drover/client/hoststats"
	"drover/client/link"
	"drover/client/localstate"
	"drover/client/network"
	"drover/client/nodeapi"
	"drover/client/runner"
	"drover/client/taskapi"
	"drover/client/taskenv"
	"drover/drivers"
	"drover/internal/model"
	"drover/internal/wire"
)

// RefusedError is what Run returns when the node cannot join as it is set up:
// its token is missing, malformed, expired, spent, or for another cluster or pool.
type RefusedError = link.RefusedError

// Client is a node.
type Client struct {
	config   Config
	log      *slog.Logger
	drivers  map[string]drivers.Driver
	networks *network.Manager
	store    *localstate.Store
	link     *link.Link
	session  *link.Session
	sampler  *hoststats.Sampler
	gpus     *gpu.Monitor
	self     *self
	allocs   *allocs
}

// New locks the state folder, looks at the machine and attaches to the tasks
// that an earlier agent left. Run must follow, and frees it all.
func New(config Config) (*Client, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	store, saved, err := localstate.Open(config.StateDir, config.Logger)
	if err != nil {
		return nil, err
	}
	c := &Client{
		config: config, log: config.Logger, store: store,
		drivers:  config.newDrivers(),
		networks: network.New(config.Network, filepath.Join(config.StateDir, "network")),
	}
	if err := c.assemble(saved); err != nil {
		return nil, errors.Join(err, c.release())
	}
	return c, nil
}

func (c *Client) assemble(saved localstate.Contents) error {
	c.startGPUs()
	info, err := c.config.describe()
	if err != nil {
		return err
	}
	c.survey()(&info)
	c.gpus.Report(nil).Describe(&info)
	c.self = newSelf(info, c.config.Meta, saved.Meta)
	if err := wire.CheckInfo(c.self.facts().NodeInfo); err != nil {
		return err
	}
	c.sampler = &hoststats.Sampler{AllocDir: c.config.AllocDir, MHzPerCore: float64(info.Total.CPU) / float64(info.Cores)}
	c.link, err = link.New(link.Config{
		Dir: c.config.StateDir, Servers: c.config.Servers, Pool: c.config.Pool,
		Describe:  func() *model.NodeInfo { return c.self.facts().NodeInfo },
		JoinToken: c.config.JoinToken, RetryRefusedJoin: c.config.RetryRefusedJoin,
		Handler: c.handler(), Logger: c.log,
	})
	if err != nil {
		return err
	}
	c.session = c.link.NewSession(model.ID{}, c.self.facts().NodeInfo, node{c})
	c.allocs = newAllocs(&c.config, c.store, &runner.Host{
		Drivers: c.drivers, AllocDir: c.config.AllocDir, RunDir: c.config.runDir(),
		Inherited: taskenv.Inherited(os.Environ(), c.config.EnvDenylist), MaxKillTimeout: c.config.MaxKillTimeout,
		DisableRemoteExec: c.config.DisableRemoteExec, Log: c.log, Facts: c.self.facts, Save: c.store.Put,
		Servers: c.link, API: taskapi.New(c.link.DialAPI, c.log), Networks: c.networks, GPUs: c.gpus, Templates: c.config.Template,
		Artifacts: artifact.New(c.config.Artifact, filepath.Join(c.config.AllocDir, ".artifacts")),
		Report:    func(update model.AllocUpdate) { c.session.Report(update) },
	})
	err = c.allocs.restore(saved.Allocs)
	c.reviseGPUs() // now that it is known which are held
	return err
}

// Run joins the cluster if the node has not, and works until ctx ends. Tasks go
// on running after it, unless Config.StopTasksOnClose is set.
func (c *Client) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() { c.allocs.supervise(ctx) })
	background.Go(func() { c.allocs.collectGarbage(ctx) })
	background.Go(func() { c.keepSurveying(ctx) })
	background.Go(func() { c.followGPUs(ctx) })
	background.Go(func() { c.watchDisk(ctx) })
	background.Go(func() {
		<-ctx.Done()
		c.link.Close()
	})
	err := c.link.Join(ctx)
	if err == nil {
		err = c.session.Run(ctx)
	} else if ctx.Err() != nil {
		err = nil
	}
	cancel()
	background.Wait()
	c.allocs.close()
	return errors.Join(err, c.release())
}

func (c *Client) release() error {
	for _, driver := range c.drivers {
		driver.Close()
	}
	c.gpus.Close()
	return c.store.Close()
}

// handler answers the requests that the servers pass down.
func (c *Client) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", nodeapi.Handler(node{c}, c.sampler, c.gpus))
	if c.config.Inspector != nil {
		mux.Handle("/v1/agent/", c.config.Inspector)
	}
	return mux
}

// Servers returns the RPC addresses of the servers that the node knows of.
func (c *Client) Servers() []string { return c.link.Servers() }

// NodeID returns the node's ID, which is zero until it has joined.
func (c *Client) NodeID() model.ID { return c.link.ID() }

// Connected reports whether the node has a session with the leader.
func (c *Client) Connected() bool { return c.self.connected.Load() }

// DialAPI opens a connection to the servers' HTTP API, through the node's own.
func (c *Client) DialAPI(ctx context.Context) (net.Conn, error) { return c.link.DialAPI(ctx) }
