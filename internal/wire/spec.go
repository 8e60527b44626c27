package wire

import (
	"github.com/hashicorp/go-msgpack/v2/codec"

	"drover/internal/model"
	"drover/internal/pack"
)

//go:generate go tool msgp -io=false -tests=false
//msgp:pointer
//msgp:unmarshal ignore Spec
//msgp:ignore PackedSpec

// Spec is a job version that allocations of the same Assignment refer to.
type Spec struct {
	Namespace string
	Job       *model.Job // with the one group that they run, less the rules for placing and replacing it
}

// PackedSpec is a Spec as it stands in a message.
type PackedSpec = codec.Raw

// PackSpec returns what a node needs of a job to run one of its groups.
func PackSpec(namespace string, job *model.Job, group *model.Group) PackedSpec {
	j, g := *job, *group
	g.Constraints, g.Affinities, g.Spreads, g.Distinct, g.Scaling = nil, nil, nil, nil, nil
	g.Reschedule, g.Update, g.Migrate = model.Reschedule{}, model.Rollout{}, model.Rollout{}
	j.Groups, j.Source = []*model.Group{&g}, nil
	return pack.AppendGenerated(nil, &Spec{namespace, &j})
}
