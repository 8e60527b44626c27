package supervised

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"drover/drivers"
	"drover/drivers/supervisor"
)

// lingerTimeout is how long an exited command's output may be silent, and held
// open by something that it left running, before we stop reading.
const lingerTimeout = time.Second

// streams is a command's stdin, stdout and stderr: three pipes or one terminal.
type streams struct {
	theirs, ours [3]*os.File
	console      *os.File // on which a container's terminal will arrive

	exited  chan struct{}
	copying sync.WaitGroup
}

func (s *streams) open(tty, contained bool) (err error) {
	switch {
	case tty && contained: // the terminal must be one of the container's own
		pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		theirs := os.NewFile(uintptr(pair[1]), "console")
		s.console, s.theirs = os.NewFile(uintptr(pair[0]), "console"), [3]*os.File{theirs, theirs, theirs}
		return nil
	case tty:
		master, slave, err := pty.Open()
		if err != nil {
			return err
		}
		defer master.Close()
		s.theirs = [3]*os.File{slave, slave, slave}
		fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		return s.useTerminal(fd)
	}
	s.theirs[0], s.ours[0], err = os.Pipe()
	for i := 1; i < len(s.ours) && err == nil; i++ {
		s.ours[i], s.theirs[i], err = os.Pipe()
	}
	return err
}

// useTerminal makes a master non-blocking, so that deadlines and Close end a read.
func (s *streams) useTerminal(fd int) error {
	err := syscall.SetNonblock(fd, true)
	s.ours[0] = os.NewFile(uintptr(fd), "terminal")
	s.ours[1] = s.ours[0]
	return err
}

// send hands the command's ends to the supervisor.
func (s *streams) send(conn *net.UnixConn) error {
	var fds []int
	for _, file := range s.theirs {
		defer file.Close()
		fds = append(fds, int(file.Fd()))
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil)
	return err
}

// relay begins to copy, once the command has started.
func (s *streams) relay(command drivers.Exec) error {
	if s.console != nil {
		fds, err := supervisor.ReceiveFiles(s.console, 1)
		if err != nil {
			return fmt.Errorf("receiving the terminal: %w", err)
		}
		if err := s.useTerminal(fds[0]); err != nil {
			return err
		}
	}
	go func() { // nothing can interrupt a read of Stdin, so nothing waits for this
		if command.Stdin != nil {
			_, _ = io.Copy(s.ours[0], command.Stdin) // the command need not read it
		}
		if !command.TTY {
			s.ours[0].Close()
		}
	}()
	s.copying.Go(func() { s.copyOut(command.Stdout, s.ours[1]) })
	if command.TTY {
		s.copying.Go(func() { s.resize(command.Resize) })
	} else {
		s.copying.Go(func() { s.copyOut(command.Stderr, s.ours[2]) })
	}
	return nil
}

func (s *streams) copyOut(to io.Writer, from *os.File) {
	buf := make([]byte, 32<<10)
	for {
		select {
		case <-s.exited: // time spent on a slow writer does not count
			_ = from.SetReadDeadline(time.Now().Add(lingerTimeout))
		default:
		}
		n, err := from.Read(buf)
		if n > 0 {
			_, _ = to.Write(buf[:n]) // a caller that has lost its reader ends the context
		}
		if err != nil {
			return
		}
	}
}

func (s *streams) resize(sizes <-chan drivers.Size) {
	terminal, err := s.ours[0].SyscallConn() // since pty.Setsize would make it blocking again
	for open := err == nil; open; {
		var size drivers.Size
		select {
		case <-s.exited:
			return
		case size, open = <-sizes:
		}
		if open {
			_ = terminal.Control(func(fd uintptr) {
				_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Height, Col: size.Width})
			})
		}
	}
}

// drain waits for the rest of the output.
func (s *streams) drain(ctx context.Context) {
	close(s.exited)
	for _, file := range s.ours[1:] {
		_ = file.SetReadDeadline(time.Now().Add(lingerTimeout))
	}
	defer context.AfterFunc(ctx, s.close)()
	s.copying.Wait()
}

// close relies on Close doing no harm to a file that is nil or closed.
func (s *streams) close() {
	for _, file := range slices.Concat(s.theirs[:], s.ours[:], []*os.File{s.console}) {
		file.Close()
	}
}
