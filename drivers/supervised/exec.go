package supervised

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"syscall"

	"drover/drivers"
	"drover/drivers/supervisor"
)

var errEnded = errors.New("the task has ended")

func (r *run) Exec(ctx context.Context, command drivers.Exec) (drivers.Exit, error) {
	if len(command.Command) == 0 {
		return drivers.Exit{}, errors.New("the command is empty")
	}
	if r.over.Load() {
		return drivers.Exit{}, errEnded
	}
	conn, err := dial(r.stateDir, supervisor.ExecFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return drivers.Exit{}, errors.New("an older release started the task: restart it to run commands in it")
	case errors.Is(err, syscall.ECONNREFUSED):
		return drivers.Exit{}, errEnded
	case err != nil:
		return drivers.Exit{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	exit, err := r.converse(ctx, conn, command)
	if ctx.Err() != nil {
		return exit, context.Cause(ctx)
	}
	return exit, err
}

func (r *run) converse(ctx context.Context, conn *net.UnixConn, command drivers.Exec) (drivers.Exit, error) {
	s := &streams{exited: make(chan struct{})}
	defer s.close()
	if err := s.open(command.TTY, r.first.Contained); err != nil {
		return drivers.Exit{}, fmt.Errorf("opening the command's streams: %w", err)
	}
	if err := s.send(conn); err != nil {
		return drivers.Exit{}, err
	}
	if err := json.NewEncoder(conn).Encode(supervisor.Exec{Args: command.Command, TTY: command.TTY}); err != nil {
		return drivers.Exit{}, err
	}
	statuses := json.NewDecoder(conn)
	var status supervisor.Status
	if statuses.Decode(&status) != nil {
		return drivers.Exit{}, errEnded
	}
	if status.Error != "" {
		return drivers.Exit{}, errors.New(status.Error)
	}
	if err := s.relay(command); err != nil {
		return drivers.Exit{}, err
	}
	defer s.drain(ctx)
	if statuses.Decode(&status) != nil || status.Exit == nil {
		return drivers.Exit{}, errEnded
	}
	return exitOf(status.Exit), nil
}
