package taskfile

import (
	"errors"
	"io"
	"iter"
)

const entriesPerRead = 1024

// Entries yields what a folder's ReadDir or Readdirnames returns, and holds only a few at a
// time, since a task may have put millions there. An error comes last.
func Entries[T any](read func(n int) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			entries, err := read(entriesPerRead)
			for _, entry := range entries {
				if !yield(entry, nil) {
					return
				}
			}
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(*new(T), err)
				}
				return
			}
		}
	}
}
