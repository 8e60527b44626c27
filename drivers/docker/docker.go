// Package docker runs tasks as containers of a Docker daemon, which keeps them
// going, and keeps their output, while the agent is away.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"drover/drivers"
	"drover/internal/model"
	"drover/internal/pause"
)

const (
	probeTimeout = 5 * time.Second
	callTimeout  = 2 * time.Minute // for a call that moves no image and waits for no task
	retryDelay   = 500 * time.Millisecond
)

// Driver is the docker driver.
type Driver struct {
	config Config
	dir    string // its own state; the path also marks its containers
	log    *slog.Logger
	client atomic.Pointer[client.Client]
	broken error // why there is no client
	images *images

	ctx        context.Context // ends at Close
	close      context.CancelFunc
	background sync.WaitGroup

	mu         sync.Mutex
	runs       map[string]*run // those being watched, by Task.StateDir
	cores      string          // the shared ones; empty: all
	attributes map[string]string
}

var (
	_ drivers.Driver        = (*Driver)(nil)
	_ drivers.NetworkHolder = (*Driver)(nil)
)

// New returns the driver, which keeps its state in dir. It does not need dockerd
// to be there yet. A disabled one starts nothing, but still attaches.
func New(config Config, dir string, log *slog.Logger) *Driver {
	d := &Driver{config: config, dir: dir, log: log.With("driver", model.DockerDriver), runs: map[string]*run{}}
	d.ctx, d.close = context.WithCancel(context.Background())
	d.broken = d.connect()
	d.images = newImages(d)
	if d.usable() == nil {
		d.background.Go(d.tidy)
	}
	return d
}

// connect makes a client, which settles on a version of the API at its first call and keeps it.
func (d *Driver) connect() error {
	options := []client.Opt{client.FromEnv}
	if d.config.Endpoint != "" {
		options = []client.Opt{client.WithHost(d.config.Endpoint)}
	}
	if d.config.TLSCA != "" || d.config.TLSCert != "" {
		options = append(options, client.WithTLSClientConfig(d.config.TLSCA, d.config.TLSCert, d.config.TLSKey))
	}
	fresh, err := client.New(options...)
	if err != nil {
		return err
	}
	if old := d.client.Swap(fresh); old != nil {
		old.Close() // only its idle connections
	}
	return nil
}

func (d *Driver) api() *client.Client { return d.client.Load() }

func (d *Driver) usable() error {
	if !d.config.Enabled {
		return errors.New("disabled")
	}
	return d.broken
}

// Fingerprint implements drivers.Driver.
func (d *Driver) Fingerprint() model.Driver {
	attributes, err := d.probe()
	d.mu.Lock()
	d.attributes = attributes
	d.mu.Unlock()
	if err != nil {
		return model.Driver{Description: err.Error()}
	}
	return model.Driver{Healthy: true, Description: "Healthy"}
}

// Attributes returns what the last Fingerprint learned, for jobs' constraints.
func (d *Driver) Attributes() map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.attributes
}

func (d *Driver) probe() (map[string]string, error) {
	if err := d.usable(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(d.ctx, probeTimeout)
	defer cancel()
	result, err := d.api().Info(ctx, client.InfoOptions{})
	if errdefs.IsInvalidArgument(err) && d.connect() == nil { // dockerd has been replaced by one that refuses our version
		result, err = d.api().Info(ctx, client.InfoOptions{})
	}
	if err != nil {
		return nil, err
	}
	attributes := map[string]string{
		"driver.docker.version":  result.Info.ServerVersion,
		"driver.docker.os_type":  result.Info.OSType,
		"driver.docker.runtimes": strings.Join(slices.Sorted(maps.Keys(result.Info.Runtimes)), ","),
	}
	if d.config.AllowPrivileged {
		attributes["driver.docker.privileged.enabled"] = "true"
	}
	if d.config.AllowVolumes {
		attributes["driver.docker.volumes.enabled"] = "true"
	}
	return attributes, nil
}

// Isolated implements drivers.Driver.
func (d *Driver) Isolated() bool { return true }

// Attach implements drivers.Driver. It succeeds while dockerd is away, and the run then waits for it.
func (d *Driver) Attach(stateDir string) (drivers.Run, error) {
	d.mu.Lock()
	watched := d.runs[stateDir]
	d.mu.Unlock()
	if watched != nil && watched.ctx.Err() == nil {
		return watched, nil
	}
	rec, err := readRecord(stateDir)
	if err != nil {
		return nil, err
	}
	if d.broken != nil {
		return nil, d.broken
	}
	if rec.Exit == nil && rec.Boot != bootID() {
		return nil, drivers.ErrNoRun // it went down with the host, whatever code dockerd gives it
	}
	return d.watch(stateDir, rec), nil
}

// Destroy implements drivers.Driver.
func (d *Driver) Destroy(stateDir string) error {
	rec, err := readRecord(stateDir)
	if err != nil || d.broken != nil || rec.Removed || rec.Exit != nil && !d.config.RemoveContainers {
		return unpin(stateDir)
	}
	return errors.Join(d.remove(rec.Container), unpin(stateDir))
}

// inspect describes a container. The API lets each part be null; in what this returns, those that the driver reads are not.
func (d *Driver) inspect(ctx context.Context, id string) (container.InspectResponse, error) {
	result, err := d.api().ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	found := result.Container
	if err == nil && found.State == nil {
		err = errors.New("dockerd does not tell the container's state")
	}
	found.HostConfig = cmp.Or(found.HostConfig, new(container.HostConfig))
	found.NetworkSettings = cmp.Or(found.NetworkSettings, new(container.NetworkSettings))
	return found, err
}

// remove kills and removes a container, if there is one, with its anonymous volumes.
func (d *Driver) remove(id string) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	for {
		_, err := d.api().ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		if errdefs.IsNotFound(err) {
			return nil
		}
		if !errdefs.IsConflict(err) || !pause.For(ctx, retryDelay) { // another removal is under way
			return err
		}
	}
}

// ShareCores implements drivers.Driver.
func (d *Driver) ShareCores(cores []uint16) {
	d.mu.Lock()
	d.cores = drivers.CoreList(cores)
	runs := slices.Collect(maps.Values(d.runs))
	d.mu.Unlock()
	for _, r := range runs {
		go r.shareCores()
	}
}

func (d *Driver) sharedCores() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.cores
}

// Close implements drivers.Driver.
func (d *Driver) Close() {
	d.close()
	d.background.Wait()
	if d.broken == nil {
		d.api().Close()
	}
}

// blame marks an error as temporary, unless dockerd says that the request is at fault.
func blame(doing string, err error) error {
	// A start that fails while dockerd exits leaves its endpoint behind, and the next is forbidden until dockerd is back.
	forbidden := errdefs.IsPermissionDenied(err) && !strings.Contains(err.Error(), "already exists in network")
	if forbidden || errdefs.IsInvalidArgument(err) || errdefs.IsNotFound(err) || errdefs.IsUnauthorized(err) {
		return fmt.Errorf("%s: %w", doing, err)
	}
	return fmt.Errorf("%w: %s: %w", drivers.ErrTemporary, doing, err)
}
