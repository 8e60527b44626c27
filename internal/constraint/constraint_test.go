package constraint

import (
	"strings"
	"testing"

	"drover/internal/model"
)

var node = model.NodeFacts{Pool: "gpu", Region: "global", NodeInfo: &model.NodeInfo{
	Name:       "n1",
	Datacenter: "dc1",
	Attributes: map[string]string{"kernel.name": "linux", "cpu.numcores": "16", "cpu.features": "avx2, sse4,avx2"},
	Meta:       map[string]string{"want": "^lin", "broken": "(", "empty": ""},
}}

func TestMet(t *testing.T) {
	for _, c := range []struct {
		left, operator, right string
		want                  bool
	}{
		{"${attr.kernel.name}", "", "linux", true},
		{"${node.pool}", "is", "gpu", true},
		{"dc1", "==", "${node.datacenter}", true},
		{"${attr.kernel.name}", "=", "Linux", false},
		{"${attr.kernel.name}", "not", "linux", false},

		{"${meta.absent}", "=", "${meta.empty}", false},
		{"${meta.absent}", "!=", "x", true},
		{"x", "!=", "${meta.absent}", true},
		{"${meta.absent}", "!=", "${meta.gone}", false},
		{"${meta.absent}", "<", "1", false},
		{"${meta.absent}", "regexp", ".*", false},
		{"${meta.absent}", "is_set", "", false},
		{"${meta.absent}", "is_not_set", "", true},
		{"${meta.empty}", "is_set", "", true},
		{"${meta.empty}", "is_not_set", "", false},

		{"${attr.cpu.numcores}", ">", "9", true},
		{"${attr.cpu.numcores}", "<=", "16.0", true},
		{"${attr.cpu.numcores}", "<", "16", false},
		{"9007199254740993", ">", "9007199254740992", true},
		{"16x", ">=", "9", false},

		{"${attr.kernel.name}", "regexp", "^[a-z]{1,63}ux", true},
		{"${attr.kernel.name}", "regexp", "${meta.want}", true},
		{"${attr.kernel.name}", "regexp", "${meta.broken}", false},

		{"1.10.0", "version", ">= 1.2, < 2", true},
		{"1.10.0", "version", "~> 1.9.0", false},
		{"1.3.0-beta1", "version", ">= 0.6.1", false},
		{"linux", "version", ">= 0", false},
		{"1.3.0-beta1", "semver", ">= 0.6.1", true},
		{"1.3.0-beta1", "semver", ">= 0.6.1, >=1.3.0", false},
		{"1.3.0+build", "semver", "1.3.0", true},

		{"${attr.cpu.features}", "set_contains", "sse4 , avx2", true},
		{"${attr.cpu.features}", "set_contains_all", "avx2,sve", false},
		{"${attr.cpu.features}", "set_contains_any", "sve,sse4", true},
		{"${attr.cpu.features}", "set_contains_any", "avx", false},
	} {
		constraint := model.Constraint{Left: c.left, Operator: c.operator, Right: c.right}
		check, err := Compile(constraint)
		if err != nil {
			t.Errorf("%v: %v", constraint, err)
		} else if got := check.Met(node); got != c.want {
			t.Errorf("%v is %v, want %v", constraint, got, c.want)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for _, c := range []struct{ left, operator, right, want string }{
		{"a", "~", "b", `unknown operator "~"`},
		{"", "=", "b", "requires an attribute"},
		{"a", "=", "", "requires a value"},
		{"a", "regexp", "a{900}(bc){0,400}", "repeats add more than"},
		{"a", "is_set", "true", "takes no value"},
		{"a", "regexp", "(", "missing closing )"},
		{"a", "version", "newest", "newest"},
		{"a", "semver", "~> 1.0.0", "malformed constraint: ~> 1.0.0"},
		{"a", "semver", "=> 1.0.0", "malformed constraint: => 1.0.0"},
		{"${node.name}", "=", "b", "names nothing on a node"},
		{"a", "=", "${meta.a}-${meta.b}", "exactly one"},
		{"${meta.a", "=", "b", "exactly one"},
	} {
		constraint := model.Constraint{Left: c.left, Operator: c.operator, Right: c.right}
		if _, err := Compile(constraint); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, want an error with %q", constraint, err, c.want)
		}
	}
}

func TestPerNode(t *testing.T) {
	for operand, want := range map[string]bool{
		"${node.unique.name}":     true,
		"${attr.unique.hostname}": true,
		"${meta.unique.slot}":     true,
		"${meta.rack.unique.x}":   false,
		"${node.class}":           false,
		"node.unique.name":        false,
	} {
		for _, c := range []model.Constraint{{Left: operand, Right: "x"}, {Left: "x", Right: operand}} {
			if check, err := Compile(c); err != nil || check.PerNode() != want {
				t.Errorf("%v: want PerNode %v (error: %v)", c, want, err)
			}
		}
	}
}
