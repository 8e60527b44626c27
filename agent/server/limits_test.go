package server

import (
	"strings"
	"testing"

	"drover/internal/refusal"
	"drover/internal/state"
)

// No request is this large, and the scheduler keeps its plans below it.
func TestAWritePastTheLimitOfAnEntryIsRefused(t *testing.T) {
	_, err := startLeader(t, Config{}).Apply(t.Context(), 0, &state.ScaleJob{Event: state.ScalingEvent{Message: strings.Repeat("x", 16<<20)}})
	if refusal.KindOf(err) != refusal.Invalid || !strings.Contains(err.Error(), "the limit is 16777216") {
		t.Errorf("the error is %v", err)
	}
}
