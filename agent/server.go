package agent

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"time"

	"drover/agent/httpapi/events"
	"drover/agent/server"
	"drover/agent/server/consensus"
	"drover/internal/pki"
	"drover/internal/state"
	"drover/internal/unhurried"
	"drover/internal/version"
)

func (a *agent) startServer() error {
	cfg := a.config.Server
	peers, err := a.consensusConfig()
	if err != nil {
		return err
	}
	providers, err := a.providers()
	if err != nil {
		return err
	}
	joinTimeouts := map[string]time.Duration{}
	for _, p := range cfg.Providers {
		joinTimeouts[p.Name] = p.JoinTimeout
	}
	keepHeadroom()
	if !a.config.Client.Enabled { // tasks would inherit it
		if err := unhurried.Threads(); err != nil {
			a.log.Debug("cannot tune the threads for throughput", "error", err)
		}
	}
	a.events = events.NewBuffer(cfg.EventBufferSize)
	a.server, err = server.New(server.Config{
		Consensus:      peers,
		Workers:        cfg.NumSchedulers,
		AllowSimulated: cfg.AllowSimulated,
		Scheduler:      cfg.SchedulerDefaults.Stored(),
		Heartbeat:      cfg.MinHeartbeatTTL,
		HeartbeatGrace: cfg.HeartbeatGrace,
		FailoverGrace:  cfg.FailoverHeartbeatTTL,
		CertificateTTL: cfg.NodeCertificateTTL,
		GCInterval:     cfg.JobGCInterval,
		Retention: state.Retention{
			Job: cfg.JobGCThreshold, Eval: cfg.EvalGCThreshold, BatchEval: cfg.BatchEvalGCThreshold, Node: cfg.NodeGCThreshold,
			Audit: cfg.AuditRetention,
		},
		Keyring: server.KeyringConfig{
			Issuer: cfg.OIDCIssuer, Interval: cfg.RootKeyGCInterval, RotateAfter: cfg.RootKeyRotationThreshold, KeepFor: cfg.RootKeyGCThreshold,
		},
		Providers: providers, JoinTimeouts: joinTimeouts,
		OnCommit: a.events.Publish,
		Logger:   a.log,
	})
	if err != nil {
		return err
	}
	a.metrics.MustRegister(a.server)

	stopped := make(chan struct{})
	a.onStop(func() {
		close(stopped)
		if err := a.server.Close(); err != nil {
			a.log.Error("stopping the server", "error", err)
		}
	})
	go func() {
		select {
		case err := <-a.server.Cluster().Failed():
			a.fail(err)
		case <-stopped:
		}
	}()
	if len(cfg.Join.Start) > 0 {
		if _, err := a.server.Cluster().Join(cfg.Join.Start); err != nil {
			return fmt.Errorf("start_join: %w", err)
		}
	}
	return nil
}

func (a *agent) consensusConfig() (consensus.Config, error) {
	cfg, autopilot := a.config.Server, a.config.Autopilot
	peers := consensus.Config{
		Name: a.config.Name, Region: a.config.Region, Datacenter: a.config.Datacenter, Version: version.Number,
		RPCBind: a.config.RPC.Bind, RPCAdvertise: a.config.RPC.Advertise,
		GossipBind: a.config.Serf.Bind, GossipAdvertise: a.config.Serf.Advertise,

		BootstrapExpect: cfg.BootstrapExpect,
		RetryJoin:       cfg.Join.Retry,
		RetryInterval:   cfg.Join.RetryInterval,
		RetryMax:        cfg.Join.RetryMax,

		RaftMultiplier:    cfg.RaftMultiplier,
		SnapshotThreshold: cfg.RaftSnapshotThreshold,
		SnapshotInterval:  cfg.RaftSnapshotInterval,
		TrailingLogs:      cfg.RaftTrailingLogs,
		Autopilot: consensus.Autopilot{
			CleanupDeadServers:      &autopilot.CleanupDeadServers,
			LastContactThreshold:    autopilot.LastContactThreshold,
			MaxTrailingLogs:         autopilot.MaxTrailingLogs,
			MinQuorum:               autopilot.MinQuorum,
			ServerStabilizationTime: autopilot.ServerStabilizationTime,
		},
	}
	if a.config.DataDir != "" {
		peers.DataDir = filepath.Join(a.config.DataDir, "server")
	}
	if cfg.Encrypt != "" {
		secret, err := pki.ParseSecret(base64.StdEncoding.EncodeToString([]byte(cfg.Encrypt)))
		if err != nil {
			return peers, fmt.Errorf("server.encrypt: %w", err)
		}
		peers.Secret = &secret
	}
	return peers, nil
}
