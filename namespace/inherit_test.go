package namespace

import (
	"slices"
	"testing"

	"drover/internal/model"
)

func TestPrioritiesIntersect(t *testing.T) {
	for _, tt := range []struct {
		why                 string
		parent, child, want Priority
	}{
		{"the tighter bound wins", Priority{10, 0, 90}, Priority{5, 0, 70}, Priority{10, usualPriority, 70}},
		{"the nearest default is clamped", Priority{0, 20, 60}, Priority{0, 80, 0}, Priority{MinPriority, 60, 60}},
		{"the ancestor wins over a child above it", Priority{0, 0, 30}, Priority{40, 0, 70}, Priority{MinPriority, 30, 30}},
		{"and over one below it", Priority{60, 0, 0}, Priority{10, 0, 20}, Priority{60, 60, MaxPriority}},
	} {
		c := chain(Limits{Sharing: Sharing{Priority: tt.parent}}, Limits{Sharing: Sharing{Priority: tt.child}})
		if got := c.Priorities().Priority; got != tt.want {
			t.Errorf("%s: got %+v, want %+v", tt.why, got, tt.want)
		}
	}
}

func TestMayEvictIntersects(t *testing.T) {
	type ids = []model.NamespaceID
	const eng, ml, lab, deleted = 1, 2, 3, 4
	tree := map[model.NamespaceID]*Namespace{eng: {ID: eng, Path: ids{eng}}, ml: {ID: ml, Path: ids{eng, ml}}, lab: {ID: lab, Path: ids{lab}}}
	in := func(roots ...model.NamespaceID) Limits {
		return Limits{Sharing: Sharing{LimitsEviction: true, MayEvict: roots}}
	}
	for _, tt := range []struct {
		why           string
		parent, child Limits
		want          ids
		setBy         string
	}{
		{"unset is anywhere", Limits{}, Limits{}, nil, ""},
		{"unset inherits", in(eng), Limits{}, ids{eng}, "a"},
		{"a child narrows", in(eng, lab), in(ml), ids{ml}, "a/b"},
		{"and cannot widen", in(ml), in(eng, lab), ids{ml}, "a/b"},
		{"an empty list is nowhere", in(eng), in(), nil, "a/b"},
		{"where nothing is left the ancestor's wins", in(eng), in(lab), ids{eng}, "a"},
		{"but deleting a namespace widens nothing", in(eng), in(deleted), nil, "a/b"},
	} {
		got, setBy := chain(tt.parent, tt.child).MayEvict(func(id model.NamespaceID) *Namespace { return tree[id] })
		if !slices.Equal(got, tt.want) || setBy != tt.setBy {
			t.Errorf("%s: got %v from %q, want %v from %q", tt.why, got, setBy, tt.want, tt.setBy)
		}
	}
}

func TestProtectionComesFromAbove(t *testing.T) {
	says := func(protected, fromTop bool) Limits {
		return Limits{Sharing: Sharing{Protected: &protected, ProtectedFromTop: fromTop}}
	}
	for why, tt := range map[string]struct {
		chain Chain
		want  bool
	}{
		"it is inherited":                     {chain(says(true, true), Limits{}), true},
		"it may be switched off":              {chain(says(true, true), says(false, false)), false},
		"a delegate's ends with the parent's": {chain(says(false, true), says(true, false)), false},
		"a cluster admin's does not":          {chain(says(false, true), says(true, true)), true},
	} {
		if got, _ := tt.chain.Protected(); got != tt.want {
			t.Errorf("%s: got %v", why, got)
		}
	}
}

func TestFloorsShrinkInProportionDownTheTree(t *testing.T) {
	holder := func(name string, cpu int64, path ...model.NamespaceID) *Namespace {
		s := Sharing{Guarantees: []Guarantee{{Pool: "p", Amount: Amount{CPU: cpu}}}}
		return &Namespace{ID: path[len(path)-1], Name: name, Path: path, Limits: Limits{Sharing: s}}
	}
	holders := []*Namespace{holder("a/x", 400, 1, 2), holder("a/y", 200, 1, 3), holder("a", 600, 1), holder("b", 200, 4), holder("c/orphan", 100, 5, 6)}
	for capacity, want := range map[int64][]int64{900: {400, 200, 600, 200, 0}, 400: {200, 100, 300, 100, 0}, 0: {0, 0, 0, 0, 0}} {
		floors := NewFloors(holders, 1, "p", Amount{CPU: capacity})
		for i, n := range holders {
			if got := floors.Of(n.ID)[CPU]; got != want[i] {
				t.Errorf("in a pool of %d, %s has %d, want %d", capacity, n.Name, got, want[i])
			}
		}
	}
}
