package taskfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestOpen(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(
		os.MkdirAll("in/dir", 0o755), os.WriteFile("in/file", []byte("inside"), 0o644), os.WriteFile("file", []byte("outside"), 0o644),
		os.Symlink("../file", "in/dir/near"), os.Symlink("dir/near", "in/twice"), os.Symlink("../file", "in/up"),
		os.Symlink("/file", "in/dir/absolute"), os.Symlink("loop", "in/loop"), syscall.Mkfifo("in/pipe", 0o644),
	)
	root, failure := os.OpenRoot("in")
	if err = errors.Join(err, failure); err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for name, want := range map[string]string{
		"file": "inside", "twice": "inside", "up": "escapes", "dir/absolute": "escapes", "loop": "too many", "pipe": "neither a regular file",
	} {
		var text []byte
		file, _, err := Open(root, name, os.O_RDONLY)
		if err == nil {
			text, err = io.ReadAll(file)
			file.Close()
		}
		if got := fmt.Sprint(string(text), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	// Had the pipe been opened, its lack of a reader would be the error.
	if _, _, err := Open(root, "pipe", os.O_WRONLY); !errors.Is(err, errSpecial) {
		t.Errorf("a pipe was opened: %v", err)
	}
}
