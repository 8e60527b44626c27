package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"drover/drivers"
	"drover/drivers/logrotate"
	"drover/internal/model"
	"drover/internal/pause"
)

// run watches one container.
type run struct {
	driver   *Driver
	stateDir string
	record   record
	limits   atomic.Pointer[logrotate.Limits]

	ctx    context.Context // ends with the watching
	cancel context.CancelFunc
	done   chan struct{}
	exit   drivers.Exit // once done is closed

	sharing sync.Mutex // so that the latest set of cores is the last to be sent
}

func (d *Driver) watch(stateDir string, rec record) *run {
	r := &run{driver: d, stateDir: stateDir, record: rec, done: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(d.ctx)
	r.LimitLogs(rec.Logs)
	if rec.Exit != nil {
		r.exit = rec.Exit.exit()
		r.cancel()
		close(r.done)
		return r
	}
	d.images.hold(stateDir, rec.Image)
	d.mu.Lock()
	d.runs[stateDir] = r
	d.mu.Unlock()
	d.background.Go(func() {
		r.follow()
		d.mu.Lock()
		delete(d.runs, stateDir)
		d.mu.Unlock()
		r.cancel()
		close(r.done)
	})
	return r
}

// follow copies the output until the container ends, then records how and clears it away.
func (r *run) follow() {
	d := r.driver
	finishLogs := r.copyLogs()
	r.shareCores()
	end := r.await()
	if finishLogs(); r.ctx.Err() != nil {
		return
	}
	rec := r.record
	rec.Exit, r.exit = &end, end.exit()
	path := filepath.Join(r.stateDir, recordName)
	err := writeJSON(path, rec)
	if err == nil && d.config.RemoveContainers {
		if err = d.remove(rec.Container); err == nil {
			rec.Removed = true
			err = writeJSON(path, rec)
		}
	}
	if err = cmp.Or(err, unpin(r.stateDir)); err != nil {
		d.log.Warn("cannot clear away a container", "container", rec.Container, "error", err)
	}
	d.images.release(r.stateDir)
}

// await outlasts a restart of dockerd. Its result means nothing once r.ctx has ended.
func (r *run) await() ending {
	for {
		waiting := r.driver.api().ContainerWait(r.ctx, r.record.Container, client.ContainerWaitOptions{})
		select {
		case <-waiting.Result:
		case <-waiting.Error: //nolint:errcheck // the inspection below says what became of it
		}
		found, err := r.driver.inspect(r.ctx, r.record.Container)
		switch {
		case errdefs.IsNotFound(err):
			return ending{Code: -1, Time: model.Now(), Error: "the container was removed"}
		case err == nil && found.State.Status == container.StateCreated:
			return ending{Code: -1, Time: model.Now(), Error: "the agent stopped before the container had started"}
		case err == nil && !found.State.Running:
			finished, _ := time.Parse(time.RFC3339Nano, found.State.FinishedAt)
			code := found.State.ExitCode
			return ending{Code: code, Time: max(model.TimeOf(finished), r.record.StartedAt), OOM: found.State.OOMKilled && code != 0}
		case !pause.For(r.ctx, retryDelay):
			return ending{}
		}
	}
}

func (r *run) shareCores() {
	r.sharing.Lock()
	defer r.sharing.Unlock()
	cores := r.driver.sharedCores()
	if r.record.OwnCores || cores == "" {
		return
	}
	ctx, cancel := context.WithTimeout(r.ctx, callTimeout)
	defer cancel()
	if found, err := r.driver.inspect(ctx, r.record.Container); err == nil && (!found.State.Running || found.HostConfig.CpusetCpus == cores) {
		return
	}
	_, err := r.driver.api().ContainerUpdate(ctx, r.record.Container, client.ContainerUpdateOptions{Resources: &container.Resources{CpusetCpus: cores}})
	if err != nil && r.driver.running(ctx, r.record.Container) {
		r.driver.log.Warn("cannot move a container to the shared cores", "container", r.record.Container, "error", err)
	}
}

func (r *run) StartedAt() model.Time { return r.record.StartedAt }

func (r *run) Wait() drivers.Exit {
	<-r.done
	return r.exit
}

func (r *run) Detach() {
	r.cancel()
	<-r.done
}

func (r *run) LimitLogs(logs model.Logs) {
	r.limits.Store(logrotate.NewLimits(logs.MaxFiles, logs.MaxFileMB))
}

var errEnded = errors.New("the task is not running")

func (r *run) Signal(signal syscall.Signal) error {
	if r.ctx.Err() != nil {
		return errEnded
	}
	return r.kill(signal)
}

func (r *run) kill(signal syscall.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	_, err := r.driver.api().ContainerKill(ctx, r.record.Container, client.ContainerKillOptions{Signal: strconv.Itoa(int(signal))})
	return err
}

// Stop leaves the deadline with dockerd too, which then keeps it without the agent.
// dockerd counts only whole seconds, and sends only the container's own stop signal.
func (r *run) Stop(signal syscall.Signal, timeout time.Duration) {
	if r.ctx.Err() != nil {
		return
	}
	go func() {
		for r.beginStop(signal, timeout) != nil && pause.For(r.ctx, retryDelay) {
		}
	}()
	go func() {
		for delay := timeout; pause.For(r.ctx, delay) && r.kill(syscall.SIGKILL) != nil; delay = retryDelay {
		}
	}()
}

func (r *run) beginStop(signal syscall.Signal, timeout time.Duration) error {
	if signal != 0 && signal != r.record.StopSignal {
		return r.kill(signal)
	}
	seconds := int(timeout/time.Second) + 1
	_, err := r.driver.api().ContainerStop(context.Background(), r.record.Container, client.ContainerStopOptions{Timeout: &seconds})
	return err
}

func (r *run) Usage() (drivers.Usage, error) {
	ctx, cancel := context.WithTimeout(r.ctx, probeTimeout)
	defer cancel()
	answer, err := r.driver.api().ContainerStats(ctx, r.record.Container, client.ContainerStatsOptions{})
	if err != nil {
		return drivers.Usage{}, err
	}
	defer answer.Body.Close()
	var stats container.StatsResponse
	err = json.NewDecoder(answer.Body).Decode(&stats)
	memory, cpu := stats.MemoryStats, stats.CPUStats.CPUUsage
	return drivers.Usage{
		RSS:  cmp.Or(memory.Stats["rss"], memory.Stats["anon"], memory.Usage), // the names in cgroup v1 and v2
		User: time.Duration(cpu.UsageInUsermode), System: time.Duration(cpu.UsageInKernelmode),
	}, err
}

func (r *run) Address() string { return r.record.Address }
