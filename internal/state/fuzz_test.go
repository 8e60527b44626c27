package state

import (
	"bytes"
	"testing"

	"drover/internal/fuzztest"
)

// Only a leader writes entries, so applying one may trust it. Reading one may not: it can be from any release.
func FuzzEntry(f *testing.F) {
	for _, entry := range everyCommand(f).log {
		f.Add(entry)
	}
	f.Fuzz(func(t *testing.T, entry []byte) {
		fuzztest.Within(t, 64)
		command, err := decode(entry)
		if err != nil {
			return
		}
		written := Encode(command)
		if again, err := decode(written); err != nil || len(Encode(again)) != len(written) {
			t.Errorf("%+v comes back as %+v: %v", command, again, err)
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	save := func(t testing.TB, s *Snapshot) []byte {
		var saved bytes.Buffer
		check(t, s.Save(&saved))
		return saved.Bytes()
	}
	f.Add(save(f, New().Snapshot()))
	f.Add(save(f, everyCommand(f).Snapshot()))
	f.Fuzz(func(t *testing.T, saved []byte) {
		fuzztest.Within(t, 64)
		store := New()
		before := store.Snapshot()
		if _, err := store.Restore(bytes.NewReader(saved)); err != nil {
			if store.Snapshot() != before {
				t.Errorf("a failed restore changed the state: %v", err)
			}
			return
		}
		_, err := New().Restore(bytes.NewReader(save(t, store.Snapshot())))
		check(t, err)
	})
}
