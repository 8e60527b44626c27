package nodeapi

import (
	"context"
	"math"
	"net/http"
	"slices"

	"drover/client/allocdir"
	"drover/client/runner"
	"drover/internal/model"
	"drover/internal/refusal"
)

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
