package wire

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"drover/internal/fuzztest"
	"drover/internal/model"
	"drover/internal/pack"
)

func framed(body []byte) *bytes.Reader {
	return bytes.NewReader(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
}

// resend demands that what can be read can be written and read again, at the same size.
func resend[T any](t *testing.T, body []byte) {
	var message, again T
	if pack.ReadFrame(framed(body), &message, MaxNodeFrame) != nil {
		return
	}
	sent := pack.Append(nil, &message)
	if err := pack.Unmarshal(sent, &again); err != nil || len(pack.Append(nil, &again)) != len(sent) {
		t.Errorf("%+v comes back as %+v: %v", message, again, err)
	}
}

func FuzzMessages(f *testing.F) {
	info := &model.NodeInfo{Name: "n", Meta: map[string]string{"k": "v"}, NUMA: [][]uint16{{0, 1}}, GPUs: make([]model.GPU, 1)}
	tasks := model.PackTasks([]model.TaskState{{Name: "t", Events: []model.TaskEvent{{Type: model.EventStarted}}}})
	spec := PackSpec("default", &model.Job{}, &model.Group{Name: "g", Tasks: []*model.Task{{Name: "t"}}})
	f.Add([]byte(spec))
	f.Add([]byte(tasks))
	f.Add(pack.Append(nil, JoinRequest{Secret: "secret", PublicKey: []byte{1}}))
	f.Add(pack.Append(nil, SignRequest{Task: "t"}))
	f.Add(pack.Append(nil, Hello{Info: info}))
	f.Add(pack.Append(nil, NodeMessage{Info: info, Updates: []model.AllocUpdate{{Tasks: tasks, Services: []model.Instance{{Tags: []string{"a"}}}}}}))
	f.Add(pack.Append(nil, &ServerMessage{Welcome: &Welcome{}, Assignment: &Assignment{Specs: []PackedSpec{spec}, Allocs: make([]Assigned, 1)}}))
	f.Fuzz(func(t *testing.T, body []byte) {
		fuzztest.Within(t, 64)
		for _, try := range []func(*testing.T, []byte){
			resend[JoinRequest], resend[JoinResponse], resend[SignRequest], resend[SignResponse], resend[DiskRequest],
			resend[Hello], resend[NodeMessage], resend[ServerMessage], resend[Spec], resend[[]model.TaskState],
		} {
			try(t, body)
		}
	})
}

func TestCostlyFramesAreRefusedUndecoded(t *testing.T) {
	const n = MaxNodeFrame - 64
	updates := slices.Concat([]byte("\x81\xa7Updates\xdd"), binary.BigEndian.AppendUint32(nil, n))
	hidden := slices.Concat(binary.BigEndian.AppendUint32([]byte{0xdb}, n), bytes.Repeat([]byte{0xc0}, n)) // a string
	for want, body := range map[string][]byte{
		"a map's place":  slices.Concat([]byte("\x81\xa4Info\x81\xa4Meta"), hidden),
		"in a map's":     slices.Concat([]byte("\x81\xa7Updates\x91\x97\xc0\xc0\xc0\xc0\xc0\xc0\x91\x81\xa4Meta"), hidden),
		"not short text": slices.Concat([]byte("\x81\xa4Info\x81\xc4\x04Meta"), hidden),
		"values":         slices.Concat(updates, bytes.Repeat([]byte{0x90}, n)),
		"levels deep":    slices.Concat([]byte("\x81\xa1X"), bytes.Repeat([]byte{0x91}, n), []byte{0}),
		"unexpected EOF": updates,
	} {
		t.Run(want, func(t *testing.T) {
			fuzztest.Within(t, 32)
			if err := pack.ReadFrame(framed(body), new(NodeMessage), MaxNodeFrame); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
