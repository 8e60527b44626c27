package runner

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"drover/client/network"
	"drover/client/taskenv"
	"drover/drivers"
	"drover/internal/model"
)

const teardownTimeout = time.Minute

// site is what an allocation's tasks share. The first launch to need a part of it sets that up.
type site struct {
	users sync.WaitGroup // launches, and whatever else may write to the folders

	mu      sync.Mutex // held while setting up, and taken before the allocation's lock
	network *network.Network
}

func (h *Host) isolates(task *model.Task) bool {
	driver := h.Drivers[task.Driver]
	return driver != nil && driver.Isolated()
}

// hasSecrets reports whether a task is worth a mount of its own, which a plain process is not.
func (h *Host) hasSecrets(task *model.Task) bool {
	return h.isolates(task) || len(task.Templates) > 0 || slices.ContainsFunc(task.Identities, delivered)
}

func (h *Host) networkHolder(group *model.Group) drivers.NetworkHolder {
	for _, task := range group.Tasks {
		if holder, ok := h.Drivers[task.Driver].(drivers.NetworkHolder); ok {
			return holder
		}
	}
	return nil
}

func (l *launch) buildFolders() error {
	// The driver's folder comes first: it is how a client that lost its database finds the other.
	if err := os.MkdirAll(l.alloc.stateDir(l.spec), 0o700); err != nil {
		return err
	}
	return l.buildFolder(l.name)
}

func (l *launch) buildFolder(task string) error {
	otherUsers := slices.ContainsFunc(l.group().Tasks, func(t *model.Task) bool { return t.User != "" || l.alloc.host.isolates(t) })
	return l.place.Dir.Build(task, otherUsers)
}

func (l *launch) mountSecrets() error {
	if !l.alloc.host.hasSecrets(l.spec) {
		return nil
	}
	return l.place.Dir.MountSecrets(l.name)
}

// ports returns the allocation's port for each of its group's.
func ports(p taskenv.Placement) (all []drivers.Port) {
	for i, wanted := range p.Job.Groups[0].Ports {
		all = append(all, drivers.Port{Label: wanted.Label, Address: p.HostAddress(wanted), Host: p.Ports[i], To: wanted.To})
	}
	return all
}

func (l *launch) joinNetwork() error {
	all := ports(l.place)
	for i, wanted := range l.group().Ports {
		if all[i].Address == "" {
			return fmt.Errorf("this node has no host network %q", wanted.HostNetwork)
		}
		if wanted.Task == "" || wanted.Task == l.name {
			l.out.Ports = append(l.out.Ports, all[i])
		}
	}
	if !network.Needed(l.group().Network) {
		return nil
	}
	joined, err := l.setUpNetwork()
	if err != nil {
		return fmt.Errorf("setting up the network: %w", err)
	}
	l.out.NetworkPath, l.place.Address = joined.Path, joined.Address
	if l.place.Isolated {
		l.out.Mounts = append(l.out.Mounts, joined.Mounts...)
	}
	return nil
}

func (l *launch) setUpNetwork() (*network.Network, error) {
	site, host, p, group := &l.alloc.site, l.alloc.host, l.place, l.group()
	site.mu.Lock()
	defer site.mu.Unlock()
	holder := host.networkHolder(group)
	if site.network != nil && holder == nil { // a holder's may have gone, as when dockerd restarts
		return site.network, nil
	}
	made, err := host.Networks.Setup(l.ctx, network.Request{
		Alloc: p.ID, Region: p.Node.Region, Namespace: p.Namespace, Job: p.Job.ID, Group: group.Name,
		Spec: group.Network, Expand: taskenv.ForGroup(p).Expand, Ports: ports(p), Holder: holder,
	})
	if err != nil {
		return nil, err
	}
	l.locked(func(*task) { l.alloc.record.Address = made.Address })
	if site.network != nil && site.network.Path != made.Path {
		l.alloc.change(l.alloc.restartStranded)
	}
	site.network = &made
	return site.network, nil
}

// restartStranded restarts the tasks that are still in a network that has been replaced.
func (a *Alloc) restartStranded() {
	for _, t := range a.tasks {
		if t.up(a.stage()) {
			t.Restarting = true
			t.event(model.EventRestartSignal, "The group's network was lost, and has been set up again")
		}
	}
}

// needsDismantling reports whether the allocation may have more than files. One
// that is known only by its traces may have anything.
func (a *Alloc) needsDismantling() bool {
	group := a.record.Group()
	return network.Needed(group.Network) || slices.ContainsFunc(group.Tasks, a.host.hasSecrets) || a.record.Job.ID == ""
}

// standing reports whether the site has yet to be dismantled.
func (a *Alloc) standing() bool { return !a.record.Dismantled && a.needsDismantling() }

func (a *Alloc) beginDismantling() {
	if a.dismantling {
		return
	}
	a.dismantling = true
	a.busy.Go(func() {
		if err := a.dismantle(); err != nil {
			a.log.Warn("cannot tear down the allocation's network", "error", err)
		}
		a.change(func() { a.record.Dismantled = true })
	})
}

// dismantle frees the secrets and the network of an allocation whose tasks have all ended.
func (a *Alloc) dismantle() error {
	a.mu.Lock()
	needed, group := a.needsDismantling(), a.record.Group()
	a.mu.Unlock()
	if !needed {
		return nil
	}
	a.site.users.Wait()
	a.site.mu.Lock()
	defer a.site.mu.Unlock()
	a.Dir().DropSecrets()
	ctx, cancel := context.WithTimeout(context.Background(), teardownTimeout)
	defer cancel()
	return a.host.Networks.Teardown(ctx, a.id, a.host.networkHolder(group))
}
