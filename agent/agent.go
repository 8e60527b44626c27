// Package agent runs a server, a client or both, and their HTTP API, in one process.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"drover/agent/config"
	"drover/agent/httpapi/events"
	"drover/agent/inspect"
	"drover/agent/server"
	"drover/client"
	"drover/internal/version"
)

// Stopped, as the cause of Run's context, says which signal stopped the agent.
type Stopped struct{ Signal os.Signal }

func (s Stopped) Error() string { return "stopped by signal: " + s.Signal.String() }

type agent struct {
	config    *config.Config
	log       *slog.Logger
	metrics   *prometheus.Registry
	inspector http.Handler

	server *server.Server // nil unless enabled
	events *events.Buffer
	client *client.Client // likewise

	failed   chan error
	cleanups []func()
}

// Run runs an agent until ctx ends, or until it cannot go on.
func Run(ctx context.Context, cfg *config.Config, warnings []string) error {
	logs := new(inspect.Logs)
	log, closeLog, err := newLogger(cfg, logs.Handler())
	if err != nil {
		return err
	}
	defer closeLog()
	for _, warning := range warnings {
		log.Warn(warning)
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	a := &agent{config: cfg, log: log, metrics: prometheus.NewRegistry(), failed: make(chan error, 1)}
	a.inspector = inspect.Agent{Name: cfg.Name, Logs: logs, Debug: cfg.EnableDebug}.Handler()
	if !cfg.EnableDebug {
		runtime.MemProfileRate = 0 // nobody could read the samples
	}
	a.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	defer a.stop()
	if err := a.start(); err != nil {
		return err
	}
	for {
		select {
		case <-hangups:
			log.Warn("SIGHUP reloads nothing: restart the agent to change its configuration")
		case err := <-a.failed:
			return err
		case <-ctx.Done():
			log.Info("stopping", "cause", context.Cause(ctx))
			a.leaveIfAsked(context.Cause(ctx))
			return nil
		}
	}
}

func (a *agent) start() error {
	// The ports come first, so that a second agent on a host touches no data.
	listeners, err := a.listen()
	if err != nil {
		return err
	}
	if a.config.Server.Enabled {
		if err := a.startServer(); err != nil {
			return fmt.Errorf("starting the server: %w", err)
		}
	}
	if a.config.Client.Enabled {
		if err := a.startClient(); err != nil {
			return fmt.Errorf("starting the client: %w", err)
		}
	}
	a.awaitOwnNode()
	a.serveAPI(listeners)

	started := []any{"version", version.Number, "name", a.config.Name, "http", a.url(listeners[0])}
	if a.config.UI.Enabled {
		started = append(started, "console", a.url(listeners[0])+"/ui/")
	}
	if a.server != nil {
		member := a.server.Cluster().LocalMember()
		started = append(started, "rpc", a.server.Cluster().RPCAddr(), "gossip", hostPort(member.Addr, member.Port), "acl", a.config.ACL.Enabled)
	}
	a.log.Info("agent started", append(started, "client", a.client != nil)...)
	return nil
}

// onStop adds to what stop does, last first.
func (a *agent) onStop(cleanup func()) { a.cleanups = append(a.cleanups, cleanup) }

func (a *agent) stop() {
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
}

// fail stops the agent with the first error that it is given.
func (a *agent) fail(err error) {
	select {
	case a.failed <- err:
	default:
	}
}

func (a *agent) leaveIfAsked(cause error) {
	stopped, _ := errors.AsType[Stopped](cause)
	leave := stopped.Signal == os.Interrupt && a.config.LeaveOnInterrupt || stopped.Signal == syscall.SIGTERM && a.config.LeaveOnTerminate
	if leave && a.server != nil {
		if err := a.server.Cluster().Leave(); err != nil {
			a.log.Warn("could not leave the cluster", "error", err)
		}
	}
}
