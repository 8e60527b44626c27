// Package network gives an allocation a network namespace of its own, connects
// it through CNI plugins, and writes its resolv.conf and hosts files.
package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/containernetworking/cni/libcni"

	"drover/drivers"
	"drover/internal/model"
)

// Manager keeps the networks of a node's allocations. Calls for different allocations may overlap.
type Manager struct {
	config Config
	dir    string
	cni    libcni.CNI
	// turn lets one chain of plugins run at a time: they race to make the bridge and their iptables chains.
	turn chan struct{}
}

// New returns a Manager that keeps its files in dir. It touches nothing until Setup.
func New(config Config, dir string) *Manager {
	config.complete()
	return &Manager{
		config: config,
		dir:    dir,
		cni:    libcni.NewCNIConfigWithCacheDir(config.PluginDirs, filepath.Join(dir, "cni"), nil),
		turn:   make(chan struct{}, 1),
	}
}

// Request is what an allocation asks of the network.
type Request struct {
	Alloc                         model.ID
	Region, Namespace, Job, Group string // told to the plugins

	Spec model.Network
	// Expand resolves the ${...} references in Spec.
	Expand func(string) string
	Ports  []drivers.Port
	// Holder makes the namespace, if one of the tasks' drivers must. It may be nil.
	Holder drivers.NetworkHolder
}

// Network is what an allocation was given.
type Network struct {
	Path     string // of its namespace; empty in host mode
	Address  string // its own; empty in modes host and none
	Hostname string // empty in host mode
	Mounts   []drivers.Mount
}

// Needed reports whether a group needs Setup and Teardown at all.
func Needed(spec model.Network) bool { return spec.Isolated() || spec.DNS != nil }

// Setup returns an allocation's network. It keeps one that still stands, as after
// a restart of the agent, and builds anew one that does not, as after a reboot.
// Teardown must follow, even if it fails.
func (m *Manager) Setup(ctx context.Context, r Request) (n Network, err error) {
	if r.Spec, err = resolve(r.Spec, r.Expand); err != nil {
		return n, err
	}
	dir := m.allocDir(r.Alloc)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return n, err
	}
	var attached attachment
	if r.Spec.Isolated() {
		n.Hostname = cmp.Or(r.Spec.Hostname, r.Alloc.String()[:8])
		if n.Path, attached, err = m.isolate(ctx, r, n.Hostname); err != nil {
			return Network{}, fmt.Errorf("network mode %q: %w", r.Spec.Mode, err)
		}
		n.Address = attached.Address
	}
	n.Mounts, err = writeFiles(dir, n, cmp.Or(r.Spec.DNS, attached.DNS))
	return n, err
}

func (m *Manager) isolate(ctx context.Context, r Request, hostname string) (path string, a attachment, err error) {
	plugins, err := m.config.plugins(r.Spec.Mode)
	if r.Holder != nil && err == nil {
		path, err = r.Holder.HoldNetwork(ctx, r.Alloc, hostname)
	} else if err == nil {
		path = m.namespacePath(r.Alloc)
		err = makeNamespace(path)
	}
	if err == nil {
		err = prepareNamespace(path)
	}
	if err != nil || plugins == nil {
		return path, a, err
	}
	if a, err = m.readAttachment(r.Alloc); err == nil && a.standsIn(path) {
		return path, a, nil
	}
	a, err = m.attach(ctx, r, plugins, path)
	return path, a, err
}

// Teardown frees whatever there is of an allocation's network, once its tasks have
// ended. holder is the Request's. After an error it may be called again.
func (m *Manager) Teardown(ctx context.Context, alloc model.ID, holder drivers.NetworkHolder) error {
	if _, err := os.Stat(m.allocDir(alloc)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := m.detach(ctx, alloc); err != nil {
		return err
	}
	if holder != nil {
		if err := holder.ReleaseNetwork(alloc); err != nil {
			return err
		}
	}
	if err := removeNamespace(m.namespacePath(alloc)); err != nil {
		return err
	}
	return os.RemoveAll(m.allocDir(alloc))
}

// Allocs lists the allocations that were set up and not torn down, so that an
// agent that starts can tear down those it no longer knows.
func (m *Manager) Allocs() (all []model.ID) {
	entries, _ := os.ReadDir(m.dir) // there is none until the first Setup
	for _, entry := range entries {
		if id, err := model.ParseID(entry.Name()); err == nil {
			all = append(all, id)
		}
	}
	return all
}

func (m *Manager) allocDir(alloc model.ID) string { return filepath.Join(m.dir, alloc.String()) }

func (m *Manager) namespacePath(alloc model.ID) string {
	return filepath.Join(m.allocDir(alloc), "namespace")
}
