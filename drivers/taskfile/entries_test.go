package taskfile

import (
	"errors"
	"io"
	"testing"
)

func TestEntriesAreReadOnlyAsTheyAreTaken(t *testing.T) {
	const all = 3 * entriesPerRead
	for _, end := range []error{io.EOF, io.ErrClosedPipe} {
		read, taken := 0, 0
		folder := func(n int) ([]string, error) {
			if read == all {
				return nil, end
			}
			read += n
			return make([]string, n), nil
		}
		var failure error
		for _, failure = range Entries(folder) {
			if read-taken > entriesPerRead {
				t.Fatalf("%d were read when %d had been taken", read, taken)
			}
			if failure == nil {
				taken++
			}
		}
		if taken != all || errors.Is(failure, end) == errors.Is(end, io.EOF) {
			t.Errorf("a folder that ends with %v gave %d entries and %v", end, taken, failure)
		}
	}
}
