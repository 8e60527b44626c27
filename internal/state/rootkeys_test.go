package state

import (
	"errors"
	"testing"

	"drover/internal/model"
)

func TestResealingNeverUndoesAWrite(t *testing.T) {
	s, index := New(), uint64(2)
	apply := func(command Command) error {
		index++
		defer s.Publish()
		return errors.Join(s.Apply(index, Encode(command)), s.Audit())
	}
	old, fresh := model.ID{1}, model.ID{2}
	idle, busy := model.VariableKey{Namespace: model.DefaultNamespace, Path: "idle"}, model.VariableKey{Namespace: model.DefaultNamespace, Path: "busy"}
	put := func(at model.VariableKey, key model.ID, sealed string) error {
		return apply(&PutVariable{Variable: model.Variable{VariableKey: at, Key: key, Sealed: []byte(sealed)}})
	}
	err := errors.Join(apply(&AddRootKey{Key: model.RootKey{ID: old}}), put(idle, old, "old"), put(busy, old, "old"),
		apply(&AddRootKey{Key: model.RootKey{ID: fresh}, Full: true}))
	read := s.Snapshot()
	if late := put(busy, old, "late"); !errors.Is(late, ErrKeyRetired) {
		t.Errorf("a write under the retired key: %v", late)
	}
	err = errors.Join(err, put(busy, fresh, "written"), apply(&Reseal{Key: fresh, Done: []model.ID{old}, Variables: []Resealed{
		{idle, read.Variable(idle).ModifyIndex, []byte("resealed")}, {busy, read.Variable(busy).ModifyIndex, []byte("resealed")},
	}}), apply(&DeleteRootKey{ID: old}))
	now := s.Snapshot()
	if got := string(now.Variable(idle).Sealed) + " " + string(now.Variable(busy).Sealed); err != nil || got != "resealed written" {
		t.Errorf("got %q, %v", got, err)
	}
}
