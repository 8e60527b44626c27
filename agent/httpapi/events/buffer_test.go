package events

import (
	"slices"
	"testing"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
	"drover/nodepool"
)

func publish(b *Buffer, index uint64, rows int) {
	b.Publish(state.Commit{Entries: []*state.Changes{{Index: index, Allocs: make([]state.Change[model.Allocation], rows)}}})
}

func wantIndexes(t *testing.T, r *Reader, want ...uint64) {
	t.Helper()
	batch, err := r.Read()
	var got []uint64
	for _, entry := range batch.Entries {
		got = append(got, entry.Index)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("read %v, %v; want %v", got, err, want)
	}
}

func TestAReaderKeepsUpOrIsDropped(t *testing.T) {
	b := NewBuffer(2)
	quick, slow := b.From(0), b.From(0)
	wantIndexes(t, slow)
	for index := uint64(10); index <= 40; index += 10 {
		publish(b, index, 1)
		publish(b, index+1, 0)
		wantIndexes(t, quick, index)
	}
	wantIndexes(t, quick)
	wantIndexes(t, b.From(21), 30, 40)
	wantIndexes(t, b.From(40), 40)
	wantIndexes(t, b.From(41))
	for _, r := range []*Reader{slow, b.From(20)} {
		if _, err := r.Read(); err == nil {
			t.Error("a reader skipped a change")
		}
	}
}

func TestRowsBoundTheBuffer(t *testing.T) {
	b := NewBuffer(0)
	publish(b, 1, 1)
	publish(b, 2, maxRows+1)
	wantIndexes(t, b.From(0), 2)
	publish(b, 3, 1)
	wantIndexes(t, b.From(0), 3)
}

func TestEventsNameADeletedNamespace(t *testing.T) {
	batch := Batch{State: state.New().Snapshot(), Entries: []*state.Changes{
		{Index: 8, Evals: []state.Change[model.Evaluation]{{New: &model.Evaluation{Job: model.JobKey{Namespace: 7}}}}},
		{Index: 9, Namespaces: []state.Change[namespace.Namespace]{{Old: &namespace.Namespace{ID: 7, Name: "gone"}}}},
	}}
	if told := slices.Collect(batch.Events(nil)); len(told) != 2 || told[0].Namespace != "gone" || told[1].Type != "NamespaceDeleted" {
		t.Errorf("got %+v", told)
	}
}

func TestAnOperationAloneMakesAnEvent(t *testing.T) {
	b := NewBuffer(0)
	cancelled := []state.Change[nodepool.Operation]{{Old: new(nodepool.Operation), New: new(nodepool.Operation)}}
	b.Publish(state.Commit{After: state.New().Snapshot(), Entries: []*state.Changes{{Index: 7, Operations: cancelled}}})
	batch, err := b.From(0).Read()
	if told := slices.Collect(batch.Events(nil)); err != nil || len(told) != 1 || told[0].Topic != TopicOperation {
		t.Errorf("got %+v, %v", told, err)
	}
}
