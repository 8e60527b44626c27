package nodeapi

import (
	"cmp"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"drover/client/runner"
	"drover/internal/refusal"
)

const plainText = "text/plain; charset=utf-8"

type fileInfo struct {
	Name        string
	IsDir       bool
	Size        int64
	FileMode    string
	ModTime     time.Time
	ContentType string `json:",omitempty"`
}

func describeFile(info fs.FileInfo) fileInfo {
	return fileInfo{Name: info.Name(), IsDir: info.IsDir(), Size: info.Size(), FileMode: info.Mode().String(), ModTime: info.ModTime()}
}

func list(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	q := query{Request: r}
	limit := q.number("limit", 0)
	if q.err != nil {
		return q.err
	}
	w.Header().Set("Content-Type", "application/json")
	out, begun := jsontext.NewEncoder(w, jsonv1.DefaultOptionsV1()), false
	begin := sync.OnceValue(func() error { // late, so that a refusal can still have its status
		begun = true
		return out.WriteToken(jsontext.BeginArray)
	})
	err := alloc.Dir().List(r.FormValue("path"), int(limit), func(entry fs.FileInfo) error {
		return cmp.Or(begin(), json.MarshalEncode(out, describeFile(entry)))
	})
	if err == nil {
		err = cmp.Or(begin(), out.WriteToken(jsontext.EndArray))
	}
	if err != nil && begun {
		panic(http.ErrAbortHandler) // so that part of the list does not pass for all of it
	}
	return err
}

func stat(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	file, info, err := alloc.Dir().Open(r.FormValue("path"))
	if err != nil {
		return err
	}
	defer file.Close()
	out := describeFile(info)
	if !info.IsDir() {
		var head [512]byte
		n, _ := file.Read(head[:]) // none of an empty file
		out.ContentType = http.DetectContentType(head[:n])
	}
	return respond(w, out, nil)
}

func openFile(alloc *runner.Alloc, path string) (*os.File, fs.FileInfo, error) {
	file, info, err := alloc.Dir().Open(path)
	if err == nil && info.IsDir() {
		file.Close()
		return nil, nil, refusal.Invalid.Errorf("%q is a folder", path)
	}
	return file, info, err
}

func readAt(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	q := query{Request: r}
	offset, limit := q.number("offset", 0), q.number("limit", math.MinInt64)
	if q.err != nil {
		return q.err
	}
	file, info, err := openFile(alloc, r.FormValue("path"))
	if err != nil {
		return err
	}
	defer file.Close()
	length := max(info.Size()-offset, 0)
	if limit > 0 {
		length = min(length, limit)
	}
	w.Header().Set("Content-Type", plainText)
	if _, err := io.Copy(w, io.NewSectionReader(file, offset, length)); err != nil {
		panic(http.ErrAbortHandler) // so that part of the file does not pass for all of it
	}
	return nil
}
