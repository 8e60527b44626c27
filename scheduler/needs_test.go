package scheduler

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/randfill"

	"drover/internal/pack"
)

// A key that left a field out would give one group another's rules.
func TestRulesKeyHoldsEveryDemand(t *testing.T) {
	var want, got demands
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Fill(&want)
	if err := pack.UnmarshalExact(pack.AppendGenerated(nil, &want), &got); err != nil || !cmp.Equal(want, got) {
		t.Errorf("run `make generate`: %v\n%s", err, cmp.Diff(want, got))
	}
}
