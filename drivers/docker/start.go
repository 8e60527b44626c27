package docker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"
	"golang.org/x/sys/unix"

	"drover/drivers"
	"drover/internal/model"
)

// Start implements drivers.Driver.
func (d *Driver) Start(ctx context.Context, task drivers.Task) (_ drivers.Run, err error) {
	if err := d.usable(); err != nil {
		return nil, fmt.Errorf("the docker driver on this node: %w", err)
	}
	if last, err := readRecord(task.StateDir); err == nil && last.Exit == nil && d.running(ctx, last.Container) {
		return nil, errors.New("the task's last run has not ended")
	}
	defer func() {
		if err != nil {
			d.images.release(task.StateDir)
			err = errors.Join(err, unpin(task.StateDir))
		}
	}()
	if err := clearLastRun(task.StateDir); err != nil {
		return nil, err
	}
	job := expand(task.Spec.Docker, task.Expand)
	if err := d.config.permit(job); err != nil {
		return nil, err
	}
	options, err := d.describe(task, job)
	if err != nil {
		return nil, err
	}
	image, err := d.images.obtain(ctx, task.StateDir, d.imageRequest(task, job))
	if err != nil {
		return nil, err
	}
	options.Config.Image = image
	if err := d.config.addMounts(options.HostConfig, task, job); err != nil {
		return nil, err
	}

	rec := record{
		Version: recordVersion, Boot: bootID(), Image: image, StopSignal: unix.SignalNum(task.Spec.KillSignal),
		OwnCores: len(task.Cores) > 0, TTY: job.TTY, LogName: task.Spec.Name, Logs: task.Spec.Logs,
	}
	if !task.Spec.Logs.Disabled && !d.config.NoLogFiles && options.HostConfig.LogConfig.Type != "none" {
		rec.LogDir = task.LogDir
	}
	if err := d.launch(task, &rec, options, job.MACAddress); err != nil {
		return nil, err
	}
	return d.watch(task.StateDir, rec), nil
}

func (d *Driver) running(ctx context.Context, id string) bool {
	found, err := d.inspect(ctx, id)
	return err == nil && found.State.Running
}

func clearLastRun(stateDir string) error {
	return errors.Join(os.RemoveAll(filepath.Join(stateDir, recordName)), os.RemoveAll(filepath.Join(stateDir, cursorName)), unpin(stateDir))
}

// launch creates and starts the container. Nothing cuts it short, since dockerd would carry on unwatched.
func (d *Driver) launch(task drivers.Task, rec *record, options client.ContainerCreateOptions, mac string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	created, err := d.create(ctx, options, mac)
	if err != nil {
		return err
	}
	for _, warning := range created.Warnings { // it has dropped a setting, such as a limit
		if !strings.Contains(warning, "swap") { // no job's setting, and one that it drops on every cgroup v2 host
			task.Progress("dockerd warns: " + warning)
		}
	}
	stateDir := task.StateDir
	rec.Container, rec.StartedAt = created.ID, model.Now()
	if err = writeJSON(filepath.Join(stateDir, recordName), rec); err == nil {
		_, err = d.api().ContainerStart(ctx, rec.Container, client.ContainerStartOptions{})
	}
	if err != nil {
		return errors.Join(blame("starting the container", err), d.remove(rec.Container), clearLastRun(stateDir))
	}
	if rec.Address = d.address(ctx, rec.Container); rec.Address != "" {
		_ = writeJSON(filepath.Join(stateDir, recordName), rec) // the task runs all the same
	}
	return nil
}

// address returns the IP address that dockerd gave a container, or "".
func (d *Driver) address(ctx context.Context, id string) string {
	found, err := d.inspect(ctx, id)
	if err != nil {
		return ""
	}
	networks := found.NetworkSettings.Networks
	for _, name := range slices.Sorted(maps.Keys(networks)) {
		if network := networks[name]; network != nil && network.IPAddress.IsValid() {
			return network.IPAddress.String()
		}
	}
	return ""
}

// create makes a container, in place of one that an earlier run left under its name.
func (d *Driver) create(ctx context.Context, options client.ContainerCreateOptions, mac string) (created client.ContainerCreateResult, err error) {
	switch err = d.remove(options.Name); {
	case err != nil:
	case mac != "" && versions.LessThan(d.api().ClientVersion(), "1.44"):
		created, err = d.createWithOldMAC(ctx, options, mac)
	default:
		created, err = d.api().ContainerCreate(ctx, options)
	}
	if err != nil {
		return created, blame("creating the container", err)
	}
	return created, nil
}

var notInName = regexp.MustCompile(`^[^a-zA-Z0-9]|[^a-zA-Z0-9_.-]`)

func containerName(task string, alloc model.ID) string {
	if notInName.MatchString(task) {
		task = fmt.Sprintf("%s.%.4x", notInName.ReplaceAllString(task, "x"), sha256.Sum256([]byte(task)))
	}
	return task + "-" + alloc.String()
}
