package nodeapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"slices"
	"time"

	"drover/client/allocdir"
	"drover/client/runner"
	"drover/internal/model"
	"drover/internal/pause"
	"drover/internal/refusal"
)

const (
	pollInterval      = 100 * time.Millisecond
	heartbeatInterval = time.Second
	frameSize         = 64 << 10
)

// frame is a piece of a file. An empty one is a heartbeat.
type frame struct {
	Offset    int64  `json:",omitempty"` // of the end of Data
	Data      []byte `json:",omitempty"`
	File      string `json:",omitempty"`
	FileEvent string `json:",omitempty"`
}

// stream sends files as JSON frames, or as they are.
type stream struct {
	w        http.ResponseWriter
	plain    bool
	buf      []byte
	lastSent time.Time
}

// serve runs send on a new stream. A failure breaks the response off, so that
// the reader does not take it for the end.
func serve(w http.ResponseWriter, plain bool, send func(*stream) error) {
	w.Header().Set("Content-Type", "application/json")
	if plain {
		w.Header().Set("Content-Type", plainText)
	}
	if send(&stream{w: w, plain: plain, buf: make([]byte, frameSize), lastSent: time.Now()}) != nil {
		panic(http.ErrAbortHandler)
	}
}

func (s *stream) send(f frame) (err error) {
	s.lastSent = time.Now()
	if s.plain {
		_, err = s.w.Write(f.Data)
		return err
	}
	return json.NewEncoder(s.w).Encode(f)
}

// copy sends file from *offset to its present end.
func (s *stream) copy(file *os.File, path string, offset *int64) error {
	for {
		n, err := file.ReadAt(s.buf, *offset)
		if *offset += int64(n); n > 0 {
			if err := s.send(frame{Offset: *offset, Data: s.buf[:n], File: path}); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// pause waits for more to be written.
func (s *stream) pause(ctx context.Context) error {
	if time.Since(s.lastSent) >= heartbeatInterval {
		if err := s.send(frame{}); err != nil {
			return err
		}
	}
	if err := http.NewResponseController(s.w).Flush(); err != nil {
		return err
	}
	pause.For(ctx, pollInterval)
	return ctx.Err()
}

// streamFile follows one file until it is deleted or replaced.
func streamFile(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	path := r.FormValue("path")
	file, info, err := openFile(alloc, path)
	if err != nil {
		return err
	}
	defer file.Close()
	q := query{Request: r}
	offset, follow := q.start(info.Size()), q.flag("follow", true)
	if q.err != nil {
		return q.err
	}
	serve(w, false, func(s *stream) error {
		for {
			again, now, gone := openFile(alloc, path)
			again.Close()
			if err := s.copy(file, path, &offset); err != nil || !follow {
				return err
			}
			if gone != nil || !os.SameFile(info, now) {
				return s.send(frame{File: path, FileEvent: "file deleted"})
			}
			if now, err := file.Stat(); err == nil && now.Size() < offset {
				offset = 0
				if err := s.send(frame{File: path, FileEvent: "file truncated"}); err != nil {
					return err
				}
			}
			if err := s.pause(r.Context()); err != nil {
				return err
			}
		}
	})
	return nil
}

// logReader reads a task's stdout or stderr across its files.
type logReader struct {
	alloc      *runner.Alloc
	task, kind string
	follow     bool

	// The position. number need not exist, since the oldest files are deleted.
	number int
	offset int64
	last   int // the number at which to stop
}

func streamLogs(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	q := query{Request: r}
	logs := logReader{alloc: alloc, task: r.FormValue("task"), kind: r.FormValue("type"), follow: q.flag("follow", false)}
	plain := q.flag("plain", false)
	if err := logs.seek(&q); err != nil {
		return err
	}
	serve(w, plain, func(s *stream) error { return logs.send(r.Context(), s) })
	return nil
}

func (l *logReader) seek(q *query) error {
	if l.task == "" || l.kind != "stdout" && l.kind != "stderr" {
		return refusal.Invalid.Errorf("logs need a task, and a type of stdout or stderr")
	}
	spec, phase, err := l.alloc.Task(l.task)
	if err != nil {
		return err
	}
	if spec.Logs.Disabled {
		return refusal.Invalid.Errorf("the job has disabled the logs of task %q", l.task)
	}
	files, err := l.alloc.Dir().LogFiles(l.task, l.kind)
	if err != nil {
		return err
	}
	if len(files) == 0 && (!l.follow || phase == model.TaskDead) {
		return refusal.NotFound.Errorf("task %q has not started, so it has no logs", l.task)
	}
	var size int64
	for _, file := range files {
		size += file.Size
	}
	skip := q.start(size)
	for _, file := range files {
		if l.number, l.offset = file.Number, skip; skip < file.Size {
			break
		}
		skip -= file.Size
	}
	if l.last = math.MaxInt; !l.follow {
		l.last = files[len(files)-1].Number
	}
	return q.err
}

// send looks at the task, then at the list of files, and only then reads. So a
// file is left, and the stream ended, only after all that will be in it was read.
func (l *logReader) send(ctx context.Context, s *stream) error {
	for {
		_, phase, _ := l.alloc.Task(l.task)
		files, err := l.alloc.Dir().LogFiles(l.task, l.kind)
		if err != nil {
			return err
		}
		files = slices.DeleteFunc(files, func(f allocdir.LogFile) bool { return f.Number < l.number || f.Number > l.last })
		for _, file := range files {
			if err := l.sendFile(s, file); err != nil {
				return err
			}
		}
		if !l.follow || phase == model.TaskDead {
			return nil
		}
		if err := s.pause(ctx); err != nil {
			return err
		}
	}
}

func (l *logReader) sendFile(s *stream, log allocdir.LogFile) error {
	if log.Number != l.number {
		l.number, l.offset = log.Number, 0
	}
	if log.Size == l.offset {
		return nil
	}
	file, _, err := openFile(l.alloc, log.Path)
	if refusal.KindOf(err) == refusal.NotFound {
		return nil // rotated away
	} else if err != nil {
		return err
	}
	defer file.Close()
	return s.copy(file, log.Path, &l.offset)
}
