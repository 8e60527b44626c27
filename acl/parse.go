package acl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"drover/internal/hclfile"
	"drover/internal/refusal"
	"drover/namespace"
)

const (
	maxPolicySize = 256 << 10
	maxRules      = 1000 // paths count too
	maxPath       = 128
)

var (
	validPool       = regexp.MustCompile(`^[a-zA-Z0-9_*-]{1,128}$`)
	validHostVolume = regexp.MustCompile(`^[a-zA-Z0-9*-]{1,128}$`)
)

// policyFile is a policy as it is written.
type policyFile struct {
	Namespaces  []namespaceBlock         `hcl:"namespace"`
	Pools       []namedBlock[poolWords]  `hcl:"node_pool"`
	HostVolumes []namedBlock[mountWords] `hcl:"host_volume"`
	Node        []block[nodeWords]       `hcl:"node"`
	Agent       []block[agentWords]      `hcl:"agent"`
	Operator    []block[operatorWords]   `hcl:"operator"`
	Quota       []block[quotaWords]      `hcl:"quota"`
	Plugin      []block[pluginWords]     `hcl:"plugin"`
	Sentinel    []block[sentinelWords]   `hcl:"sentinel"`
}

type block[V vocabulary] struct {
	Policy       level[V]        `hcl:"policy"`
	Capabilities []capability[V] `hcl:"capabilities,append"`
}

type namedBlock[V vocabulary] struct {
	Pattern string `hcl:",label"`
	block[V]
}

type namespaceBlock struct {
	namedBlock[namespaceWords]
	Variables *struct {
		Paths []namedBlock[pathWords] `hcl:"path"`
	} `hcl:"variables"`
}

// ParseRules reads the text of a policy, in HCL or JSON. Errors and warnings start with name.
func ParseRules(name, text string) (rules Rules, warnings []string, err error) {
	if len(text) > maxPolicySize {
		return Rules{}, nil, refusal.Invalid.Errorf("%s: the policy is larger than the limit of %d KiB", name, maxPolicySize>>10)
	}
	var file policyFile
	if warnings, err = hclfile.Decode(name, []byte(text), &file); err != nil {
		return Rules{}, nil, refusal.Invalid.Errorf("%w", err)
	}
	if rules, err = file.rules(); err != nil {
		return Rules{}, nil, refusal.Invalid.Errorf("%s: %w", name, err)
	}
	for _, pair := range rules.Pointless() {
		warnings = append(warnings, fmt.Sprintf("%s: the rule for namespace %q adds nothing to the rule for %q: "+
			"grants add up down the path, and a deny at any level wins", name, pair[0], pair[1]))
	}
	return rules, warnings, nil
}

func (f *policyFile) count() int {
	n := len(f.Namespaces) + len(f.Pools) + len(f.HostVolumes) + len(f.Node) + len(f.Agent) +
		len(f.Operator) + len(f.Quota) + len(f.Plugin) + len(f.Sentinel)
	for _, b := range f.Namespaces {
		if b.Variables != nil {
			n += len(b.Variables.Paths)
		}
	}
	return n
}

func (f *policyFile) rules() (r Rules, err error) {
	switch n := f.count(); {
	case n == 0:
		return r, errors.New("the policy has no rules")
	case n > maxRules:
		return r, fmt.Errorf("the policy has %d rules, and the limit is %d", n, maxRules)
	}
	var errs [3]error
	r.Namespaces, errs[0] = namespaceRules(f.Namespaces)
	r.Pools, errs[1] = namedRules(f.Pools, validPool)
	r.HostVolumes, errs[2] = namedRules(f.HostVolumes, validHostVolume)
	err = errors.Join(errors.Join(errs[:]...), addCluster(&r, f.Node), addCluster(&r, f.Agent), addCluster(&r, f.Operator),
		addCluster(&r, f.Quota), addCluster(&r, f.Plugin), addCluster(&r, f.Sentinel))
	r.Cluster = r.Cluster.Without(r.ClusterDeny)
	return r, err
}

// addTo adds what the block says to a rule. A rule that denies grants nothing.
func (b block[V]) addTo(grant *Set, deny *bool) error {
	meanings := []meaning{b.Policy.meaning}
	for _, c := range b.Capabilities {
		if c.meaning == (meaning{}) {
			return errors.New("a capability is empty")
		}
		meanings = append(meanings, c.meaning)
	}
	for _, m := range meanings {
		*grant, *deny = grant.Or(m.grant), *deny || m.deny
	}
	if *deny {
		*grant = Set{}
	}
	return nil
}

func addCluster[V vocabulary](r *Rules, blocks []block[V]) error {
	var (
		v    V
		rule Rule
	)
	for _, b := range blocks {
		if err := b.addTo(&rule.Grant, &rule.Deny); err != nil {
			return fmt.Errorf("%s: %w", v.words().block, err)
		}
	}
	if len(blocks) > 0 && rule.Grant.Empty() && !rule.Deny {
		return fmt.Errorf(`%s needs a policy, such as policy = "read"`, v.words().block)
	}
	if r.Cluster = r.Cluster.Or(rule.Grant); rule.Deny {
		r.ClusterDeny = r.ClusterDeny.Or(v.words().all())
	}
	return nil
}

// ruleFor returns the rule with a pattern, adding it if there is none.
func ruleFor(rules *[]Rule, pattern string) *Rule {
	i := slices.IndexFunc(*rules, func(r Rule) bool { return r.Pattern == pattern })
	if i < 0 {
		i, *rules = len(*rules), append(*rules, Rule{Pattern: pattern})
	}
	return &(*rules)[i]
}

func namedRules[V vocabulary](blocks []namedBlock[V], valid *regexp.Regexp) (rules []Rule, err error) {
	var v V
	for _, b := range blocks {
		if !valid.MatchString(b.Pattern) || strings.Contains(b.Pattern, "**") {
			return nil, fmt.Errorf("%s %.130q: this is not a name, or a name with single * wildcards", v.words().block, b.Pattern)
		}
		rule := ruleFor(&rules, b.Pattern)
		if err := b.addTo(&rule.Grant, &rule.Deny); err != nil {
			return nil, fmt.Errorf("%s %q: %w", v.words().block, b.Pattern, err)
		}
	}
	return rules, nil
}

func namespaceRules(blocks []namespaceBlock) (rules []Rule, err error) {
	for _, b := range blocks {
		if err := b.addTo(ruleFor(&rules, b.Pattern)); err != nil {
			return nil, fmt.Errorf("namespace %.260q: %w", b.Pattern, err)
		}
	}
	for i := range rules {
		switch r := &rules[i]; {
		case r.Deny:
			r.Variables = nil
		case len(r.Variables) == 1 && r.Variables[0].Path == "*" && !r.Variables[0].Deny:
			r.Grant, r.Variables = r.Grant.Or(r.Variables[0].Grant), nil
		}
	}
	return rules, nil
}

func (b namespaceBlock) addTo(rule *Rule) error {
	switch {
	case strings.Contains(b.Pattern, "**"):
		return errors.New("a rule covers all that is below the namespace it names, so there is no **")
	case namespace.CheckName(strings.ReplaceAll(b.Pattern, "*", "x")) != nil:
		return errors.New("a pattern is up to 8 segments of letters, digits, - and *, joined by /, and 255 bytes in all")
	case b.Variables != nil && len(b.Variables.Paths) == 0:
		return errors.New("variables needs a path block")
	case b.Variables != nil:
		for _, path := range b.Variables.Paths {
			if err := rule.addPath(path); err != nil {
				return fmt.Errorf("path %.130q: %w", path.Pattern, err)
			}
		}
	}
	return b.block.addTo(&rule.Grant, &rule.Deny)
}

func (r *Rule) addPath(b namedBlock[pathWords]) error {
	if b.Pattern == "" || b.Pattern[0] == '/' || len(b.Pattern) > maxPath {
		return fmt.Errorf("a path has 1 to %d bytes, and does not start with /", maxPath)
	}
	i := slices.IndexFunc(r.Variables, func(p PathRule) bool { return p.Path == b.Pattern })
	if i < 0 {
		i, r.Variables = len(r.Variables), append(r.Variables, PathRule{Path: b.Pattern})
	}
	return b.addTo(&r.Variables[i].Grant, &r.Variables[i].Deny)
}
