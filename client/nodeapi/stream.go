package nodeapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"drover/client/runner"
	"drover/internal/pause"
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
