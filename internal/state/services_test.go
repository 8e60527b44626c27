package state

import (
	"bytes"
	"slices"
	"testing"

	"drover/internal/model"
)

func TestCatalogueIsRebuiltWithIndexesThatDoNotGoBack(t *testing.T) {
	c := running(t)
	offer := func(names ...string) {
		r := report(node1, id(20), model.AllocRunning)
		for _, name := range names {
			r.Reports[0].Updates[0].Services = append(r.Reports[0].Updates[0].Services, model.Instance{Name: name})
		}
		c.do(r)
	}
	offer("kept", "gone")
	offer("kept")
	live := c.Snapshot()
	var saved bytes.Buffer
	check(t, live.Save(&saved))
	restored, err := c.Restore(&saved)
	check(t, err)
	if got := slices.Collect(restored.After.ServiceNames(web.Namespace)); !slices.Equal(got, []string{"kept"}) {
		t.Errorf("the restored catalogue has %v", got)
	}

	offer("kept", "new")
	for _, name := range []string{"kept", "gone"} {
		was, then, now := live.ServiceIndex(web.Namespace, name), restored.After.ServiceIndex(web.Namespace, name), c.Snapshot().ServiceIndex(web.Namespace, name)
		if then < was || now != then {
			t.Errorf("the index of %s was %d, then %d once restored, then %d when another changed", name, was, then, now)
		}
	}

	c.do(&StopAlloc{Alloc: id(20), Eval: id(41)})
	if got := slices.Collect(c.Snapshot().ServiceNames(web.Namespace)); got != nil {
		t.Errorf("a stopped allocation still offers %v", got)
	}
}
