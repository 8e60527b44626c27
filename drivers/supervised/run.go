package supervised

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"drover/drivers"
	"drover/drivers/logrotate"
	"drover/drivers/supervisor"
	"drover/drivers/taskfile"
	"drover/internal/model"
)

// attachTimeout bounds the wait for a supervisor that is there but frozen.
const attachTimeout = 10 * time.Second

// run is the agent's end of a supervisor. The connection, not a process ID,
// says whether that lives, so neither a reused ID nor a reboot can mislead it.
type run struct {
	stateDir string
	conn     io.ReadWriteCloser
	statuses *json.Decoder
	process  *os.Process // nil unless the supervisor is our child
	runs     *Runs

	first    supervisor.Status
	detached atomic.Bool
	over     atomic.Bool // so the state folder may be a later run's
	exit     func() drivers.Exit
}

func (s *Runs) newRun(stateDir string, conn io.ReadWriteCloser, process *os.Process) *run {
	r := &run{stateDir: stateDir, conn: conn, statuses: json.NewDecoder(conn), process: process, runs: s}
	r.exit = sync.OnceValue(r.awaitExit)
	return r
}

func (r *run) readStatus() error { return r.statuses.Decode(&r.first) }

// Attach implements drivers.Driver.
func (s *Runs) Attach(stateDir string) (drivers.Run, error) {
	status, r, err := s.find(stateDir)
	switch {
	case err != nil:
		return nil, err
	case status.Version > supervisor.Version:
		r.Detach()
		return nil, fmt.Errorf("the task was started by a newer release (supervisor version %d)", status.Version)
	}
	if live, ok := r.(*run); ok {
		s.track(live, nil)
	}
	return r, nil
}

func (s *Runs) find(stateDir string) (supervisor.Status, drivers.Run, error) {
	conn, err := dial(stateDir, supervisor.SocketFile)
	if err == nil {
		r := s.newRun(stateDir, conn, nil)
		_ = conn.SetReadDeadline(time.Now().Add(attachTimeout))
		if err = r.readStatus(); err == nil {
			return r.first, r, conn.SetReadDeadline(time.Time{})
		}
		conn.Close()
	}
	for _, gone := range []error{fs.ErrNotExist, syscall.ECONNREFUSED, syscall.ECONNRESET, io.EOF} {
		if errors.Is(err, gone) {
			status, err := readExitFile(stateDir)
			return status, ended{status}, err
		}
	}
	return supervisor.Status{}, nil, fmt.Errorf("reaching the task's supervisor: %w", err)
}

// dial goes through a descriptor, since a socket's path may have only 108 bytes.
func dial(stateDir, socket string) (*net.UnixConn, error) {
	dir, err := os.Open(stateDir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: taskfile.PathOf(dir) + "/" + socket})
}

func readExitFile(stateDir string) (supervisor.Status, error) {
	var status supervisor.Status
	data, err := os.ReadFile(filepath.Join(stateDir, supervisor.ExitFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return status, err
	}
	if json.Unmarshal(data, &status) != nil || status.Exit == nil {
		return status, drivers.ErrNoRun // none, or cut short by a power loss
	}
	return status, nil
}

func (r *run) StartedAt() model.Time { return model.Time(r.first.StartedAt) }

func (r *run) Wait() drivers.Exit { return r.exit() }

func (r *run) awaitExit() drivers.Exit {
	defer r.hangUp()
	status := r.first
	for status.Exit == nil && r.statuses.Decode(&status) == nil {
	}
	if status.Exit == nil { // unread commands reset the connection, and the last status with it
		status, _ = readExitFile(r.stateDir)
	}
	if status.Exit != nil {
		return ended{status}.Wait()
	}
	if !r.detached.Load() && r.first.Main > 1 {
		// The main process's group is all that we can find.
		_ = syscall.Kill(-r.first.Main, syscall.SIGKILL)
	}
	return drivers.Exit{Code: -1, Time: model.Now(), Err: errors.New("the task's supervisor was killed")}
}

func (r *run) hangUp() {
	r.over.Store(true)
	r.runs.forget(r)
	r.conn.Close()
	if r.process != nil {
		go r.process.Wait() //nolint:errcheck // only reaps it
	}
}

func (r *run) Detach() {
	r.detached.Store(true)
	r.runs.forget(r)
	r.conn.Close()
}

func (r *run) send(command supervisor.Command) error {
	return json.NewEncoder(r.conn).Encode(command)
}

func (r *run) Signal(signal syscall.Signal) error {
	if r.send(supervisor.Command{Signal: signal}) != nil {
		return os.ErrProcessDone
	}
	return nil
}

// A command that cannot be sent is to a run that has ended, as Wait will say.

func (r *run) Stop(signal syscall.Signal, timeout time.Duration) {
	_ = r.send(supervisor.Command{Stop: &supervisor.Stop{Signal: cmp.Or(signal, syscall.SIGINT), Timeout: timeout}})
}

func (r *run) LimitLogs(logs model.Logs) {
	_ = r.send(supervisor.Command{LogLimits: logrotate.NewLimits(logs.MaxFiles, logs.MaxFileMB)})
}

func (r *run) Usage() (drivers.Usage, error) { return r.runs.Measure(r.handle()) }

func (r *run) Address() string { return "" }

func (r *run) handle() Handle { return Handle{StateDir: r.stateDir, Supervisor: r.first.Supervisor} }

// ended is a run that was over before the agent looked.
type ended struct{ status supervisor.Status }

func (e ended) StartedAt() model.Time { return model.Time(e.status.StartedAt) }

func (e ended) Wait() drivers.Exit { return exitOf(e.status.Exit) }

func exitOf(exit *supervisor.Exit) drivers.Exit {
	return drivers.Exit{Code: exit.Code, Signal: exit.Signal, Time: model.Time(exit.Time), OOM: exit.OOM}
}

func (ended) Exec(context.Context, drivers.Exec) (drivers.Exit, error) {
	return drivers.Exit{}, errEnded
}

func (ended) Address() string                    { return "" }
func (ended) Signal(syscall.Signal) error        { return os.ErrProcessDone }
func (ended) Stop(syscall.Signal, time.Duration) {}
func (ended) LimitLogs(model.Logs)               {}
func (ended) Usage() (drivers.Usage, error)      { return drivers.Usage{}, nil }
func (ended) Detach()                            {}
