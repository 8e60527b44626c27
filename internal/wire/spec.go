package wire

import (
	"github.com/hashicorp/go-msgpack/v2/codec"
	lru "github.com/hashicorp/golang-lru/v2"

	"drover/internal/model"
	"drover/internal/pack"
)

// A job that takes whole nodes goes to thousands of them at once, so each end
// works on its Spec once. Only so many are remembered, and only small ones.
const (
	KeptSpecs   = 256
	maxKeptSpec = 16 << 10
)

// Spec is a job version that allocations of the same Assignment refer to.
type Spec struct {
	Namespace string
	Job       *model.Job // with the one group that they run, less the rules for placing and replacing it

	packed codec.Raw
}

// plainSpec is encoded by reflection.
type plainSpec Spec

// NewSpec returns what a node needs of a job to run one of its groups, ready to be sent
// again and again, and whether it is small enough to keep.
func NewSpec(namespace string, job *model.Job, group *model.Group) (s Spec, keep bool) {
	j, g := *job, *group
	g.Constraints, g.Affinities, g.Spreads, g.Distinct, g.Scaling = nil, nil, nil, nil, nil
	g.Reschedule, g.Update, g.Migrate = model.Reschedule{}, model.Rollout{}, model.Rollout{}
	j.Groups, j.Source = []*model.Group{&g}, nil
	s = Spec{Namespace: namespace, Job: &j}
	s.packed = pack.Append(nil, (*plainSpec)(&s))
	return s, len(s.packed) <= maxKeptSpec
}

// CodecEncodeSelf implements codec.Selfer.
func (s *Spec) CodecEncodeSelf(e *codec.Encoder) {
	if s.packed == nil {
		e.MustEncode((*plainSpec)(s))
	} else {
		e.MustEncode(s.packed)
	}
}

var decodedSpecs, _ = lru.New[string, Spec](KeptSpecs) // it fails only for a size below 1

// CodecDecodeSelf implements codec.Selfer, whose way to fail is to panic. Equal specs share their Job.
func (s *Spec) CodecDecodeSelf(d *codec.Decoder) {
	var raw codec.Raw
	d.MustDecode(&raw)
	var known bool
	if *s, known = decodedSpecs.Get(string(raw)); known {
		return
	}
	if err := pack.Unmarshal(raw, (*plainSpec)(s)); err != nil {
		panic(err)
	}
	if len(raw) <= maxKeptSpec {
		decodedSpecs.Add(string(raw), *s)
	}
}
