package docker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"drover/internal/model"
)

// A container can join the network namespace only of another container, so a
// group's is held by one that does nothing.

func holderName(alloc model.ID) string { return "drover_network_" + alloc.String() }

// holderMark is the file that exists while a holder is wanted.
func (d *Driver) holderMark(alloc model.ID) string {
	return filepath.Join(d.dir, "networks", alloc.String())
}

// HoldNetwork implements drivers.NetworkHolder.
func (d *Driver) HoldNetwork(ctx context.Context, alloc model.ID, hostname string) (string, error) {
	if d.broken != nil {
		return "", d.broken
	}
	mark := d.holderMark(alloc)
	if _, err := os.Stat(mark); err != nil && !d.config.Enabled {
		return "", errors.New("the docker driver is disabled on this node")
	}
	if err := writeJSON(mark, recordVersion); err != nil {
		return "", err
	}
	found, err := d.inspect(ctx, holderName(alloc))
	if err != nil || !found.State.Running {
		if err := d.startHolder(ctx, alloc, hostname); err != nil {
			return "", err
		}
		if found, err = d.inspect(ctx, holderName(alloc)); err != nil {
			return "", blame("inspecting the network's container", err)
		}
	}
	if !found.State.Running {
		return "", fmt.Errorf(`the network's container exited with %d: name an infra_image that runs for ever in plugin "docker"`, found.State.ExitCode)
	}
	return found.NetworkSettings.SandboxKey, nil
}

func (d *Driver) startHolder(ctx context.Context, alloc model.ID, hostname string) (err error) {
	config := &container.Config{
		Hostname: hostname, StopSignal: "SIGKILL", // as process 1 it ignores any other, and would hold up dockerd's exit
		Labels: map[string]string{ownerLabel: d.dir, stateLabel: d.holderMark(alloc), allocLabel: alloc.String()},
	}
	host := &container.HostConfig{
		NetworkMode: "none", ReadonlyRootfs: true, CapDrop: []string{"all"},
		SecurityOpt: []string{"no-new-privileges"}, LogConfig: container.LogConfig{Type: "none"},
	}
	if d.config.InfraImage == "" {
		err = d.sleepInEmptyImage(ctx, config, host)
	} else {
		config.Image, err = d.images.obtain(ctx, d.holderMark(alloc), imageRequest{
			name: d.config.InfraImage, timeout: d.config.InfraPullTimeout, softFail: true, progress: func(string) {},
		})
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	created, err := d.create(ctx, client.ContainerCreateOptions{Name: holderName(alloc), Config: config, HostConfig: host}, "")
	if err != nil {
		return err
	}
	if _, err := d.api().ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		return blame("starting the network's container", err)
	}
	return nil
}

// sleepInEmptyImage sets up a container that runs the host's sleep, so that nothing need be pulled.
func (d *Driver) sleepInEmptyImage(ctx context.Context, config *container.Config, host *container.HostConfig) error {
	sleep, err := exec.LookPath("sleep")
	if err != nil {
		return fmt.Errorf(`%w: name an infra_image in plugin "docker"`, err)
	}
	config.User, config.Entrypoint = "65534:65534", []string{sleep, strconv.Itoa(math.MaxInt32)}
	for _, dir := range []string{"/bin", "/lib", "/lib64", "/usr", "/nix/store"} {
		if _, err := os.Stat(dir); err == nil {
			host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: dir, Target: dir, ReadOnly: true})
		}
	}

	const name, emptyArchive = "drover-network:1", 1024
	d.images.importing.Lock()
	defer d.images.importing.Unlock()
	config.Image = name
	if _, err := d.api().ImageInspect(ctx, name); err == nil {
		return nil
	}
	source := client.ImageImportSource{Source: bytes.NewReader(make([]byte, emptyArchive)), SourceName: "-"}
	answer, err := d.api().ImageImport(ctx, source, name, client.ImageImportOptions{})
	if err == nil {
		err = outcome(answer)
	}
	if err != nil {
		return blame("making the network's image", err)
	}
	return nil
}

// ReleaseNetwork implements drivers.NetworkHolder.
func (d *Driver) ReleaseNetwork(alloc model.ID) error {
	// If dockerd is away, the holder is now dangling, and goes later.
	err := os.Remove(d.holderMark(alloc))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err = cmp.Or(err, d.broken); err != nil {
		return err
	}
	defer d.images.release(d.holderMark(alloc))
	return d.remove(holderName(alloc))
}
