package constraint

import (
	"testing"

	"drover/internal/model"
)

func TestDeviceChecks(t *testing.T) {
	gpu := &model.GPU{ID: "GPU-1", Model: "NVIDIA H100", Attributes: map[string]string{"memory": "81559 MiB", "power": "700 W", "compute_capability": "9.0"}}
	for _, c := range []struct {
		fact, operator, value string
		want                  bool
	}{
		{"attr.memory", ">=", "79 GiB", true},
		{"attr.memory", ">=", "80 GiB", false},
		{"attr.memory", ">=", "80GB", true},
		{"attr.memory", "=", "81559 MiB", true},
		{"attr.memory", ">", "1 W", false},
		{"attr.power", "<", "1 kW", true},
		{"attr.compute_capability", "version", ">= 8.0", true},
		{"attr.absent", "!=", "1", true},
		{"attr.absent", "is_set", "", false},
		{"model", "regexp", "H[12]00", true},
		{"ids", "set_contains", "GPU-0, GPU-1", true},
		{"ids", "set_contains", "GPU-0", false},
	} {
		check, err := CompileDevice(model.Constraint{Left: "${device." + c.fact + "}", Operator: c.operator, Right: c.value})
		if err != nil || check.Met(gpu) != c.want {
			t.Errorf("%v: got %v, %v", c, !c.want, err)
		}
	}
	for _, left := range []string{"${attr.memory}", "${device.size}", "memory"} {
		if _, err := CompileDevice(model.Constraint{Left: left, Right: "1"}); err == nil {
			t.Errorf("%s was accepted", left)
		}
	}
}
