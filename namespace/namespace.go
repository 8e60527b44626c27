// Package namespace holds the tree of a cluster's tenants, and the limits that
// each inherits from those above it.
package namespace

import (
	"regexp"
	"slices"
	"strings"

	"drover/internal/model"
	"drover/internal/refusal"
)

// DefaultName names the namespace that always exists.
const DefaultName = "default"

// Limits on a namespace's name and description.
const (
	MaxDepth       = 8
	maxNameBytes   = 255
	maxDescription = 256
)

var validSegment = regexp.MustCompile(`^[a-zA-Z0-9-]{1,128}$`)

// Namespace is a tenant. Everything else refers to it by ID, so a move changes
// only the rows of the namespaces moved.
//
// One with ID 0 is a ghost: it stands where a name would be if it existed, so that
// rights there can be judged. Its Path has 0 for each segment that does not exist.
type Namespace struct {
	ID          model.NamespaceID
	Name        string              // the whole path, such as eng/ml
	Path        []model.NamespaceID // one for each segment of Name
	Description string
	Meta        map[string]string
	Limits      Limits
	ModifyIndex uint64

	// WorkloadPolicies are held by every task of the subtree. AwaitedPolicies
	// are the names of more, which a management token gave before they existed.
	WorkloadPolicies []model.ID `codec:",omitempty"`
	AwaitedPolicies  []string   `codec:",omitempty"`
}

// Default returns the namespace that a new cluster has.
func Default() *Namespace {
	return &Namespace{
		ID: model.DefaultNamespace, Name: DefaultName, Path: []model.NamespaceID{model.DefaultNamespace},
		Description: "Default shared namespace", ModifyIndex: 1,
	}
}

// Parent returns the ID of the namespace above, or 0 at the top.
func (n *Namespace) Parent() model.NamespaceID {
	if len(n.Path) < 2 {
		return 0
	}
	return n.Path[len(n.Path)-2]
}

// Within reports whether n is root or below it. Root 0 is the whole cluster.
func (n *Namespace) Within(root model.NamespaceID) bool {
	return root == 0 || slices.Contains(n.Path, root)
}

// Child returns the ghost of a child of n, or of a top-level namespace if n is nil.
func (n *Namespace) Child(segment string) *Namespace {
	if n == nil {
		return &Namespace{Name: segment, Path: []model.NamespaceID{0}}
	}
	return &Namespace{Name: n.Name + "/" + segment, Path: append(slices.Clip(n.Path), 0)}
}

// Split parts a name at its last slash. With none, parent is empty.
func Split(name string) (parent, last string) {
	i := strings.LastIndexByte(name, '/')
	return name[:max(i, 0)], name[i+1:]
}

// Covers reports whether name is root or below it, by whole segments.
func Covers(root, name string) bool {
	return strings.HasPrefix(name, root) && (len(name) == len(root) || name[len(root)] == '/')
}

// CheckName says what is wrong with a name.
func CheckName(name string) error {
	if len(name) > maxNameBytes || strings.Count(name, "/") >= MaxDepth {
		return refusal.Invalid.Errorf("invalid name %.64q: a namespace's name has at most %d segments and %d bytes", name, MaxDepth, maxNameBytes)
	}
	for segment := range strings.SplitSeq(name, "/") {
		if !validSegment.MatchString(segment) {
			return refusal.Invalid.Errorf("invalid name %q: each segment of a namespace's name is 1 to 128 letters, digits and dashes", name)
		}
	}
	return nil
}

// Validate checks what a user wrote.
func (n *Namespace) Validate() error {
	if err := CheckName(n.Name); err != nil {
		return err
	}
	if len(n.Description) > maxDescription {
		return refusal.Invalid.Errorf("the description of namespace %q is longer than %d bytes", n.Name, maxDescription)
	}
	return n.Limits.validate(len(n.Path) == 1)
}

// Alias is the old name of a namespace that was moved. It hangs from the old
// parent, so it follows that one's moves.
type Alias struct {
	Parent  model.NamespaceID
	Segment string
	Target  model.NamespaceID
}
