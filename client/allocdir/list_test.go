package allocdir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAListingIsTheSameInAnyNumberOfPasses(t *testing.T) {
	dir := t.TempDir()
	var all []string
	for i := range 1200 { // more than one read gives
		all = append(all, fmt.Sprint(i))
		if err := os.Symlink("nowhere", filepath.Join(dir, all[i])); err != nil {
			t.Fatal(err)
		}
	}
	slices.Sort(all)
	for _, c := range []struct{ most, perPass, want int }{{0, 5000, 1200}, {0, 1200, 1200}, {0, 100, 1200}, {0, 77, 1200}, {1, 100, 1}, {250, 100, 250}, {5000, 400, 1200}} {
		var got []string
		err := Dir(dir).list("/", "", c.most, c.perPass, func(entry fs.FileInfo) error {
			got = append(got, entry.Name())
			return nil
		})
		if err != nil || !slices.Equal(got, all[:c.want]) {
			t.Errorf("%+v: listed %d entries, with the error %v", c, len(got), err)
		}
	}
}

func TestAListingPassesOverWhatIsRemovedMeanwhile(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a", "b", "c", "d"} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	var got string
	err := Dir(dir).List("/", 2, func(entry fs.FileInfo) error {
		got += entry.Name()
		return os.RemoveAll(filepath.Join(dir, "b"))
	})
	if err != nil || got != "ac" {
		t.Errorf("listed %q, with the error %v", got, err)
	}
}
