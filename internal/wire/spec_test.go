package wire

import (
	"reflect"
	"testing"

	"sigs.k8s.io/randfill"

	"drover/internal/pack"
)

func TestGeneratedEncoderLosesNothing(t *testing.T) {
	var sent, read Spec
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Fill(&sent)
	if err := pack.UnmarshalExact(pack.AppendGenerated(nil, &sent), &read); err != nil || !reflect.DeepEqual(sent, read) {
		t.Errorf("run `make generate`: sent %+v, and read %+v, %v", sent, read, err)
	}
}
