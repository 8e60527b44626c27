package constraint

import (
	"fmt"
	"strconv"
	"strings"

	"drover/internal/model"
)

// units gives each unit of a device attribute as a multiple of its base.
var units = map[string]struct {
	base  string
	times float64
}{
	"kB": {"B", 1e3}, "KB": {"B", 1e3}, "MB": {"B", 1e6}, "GB": {"B", 1e9}, "TB": {"B", 1e12},
	"KiB": {"B", 1 << 10}, "MiB": {"B", 1 << 20}, "GiB": {"B", 1 << 30}, "TiB": {"B", 1 << 40},
	"MB/s": {"B/s", 1e6}, "GB/s": {"B/s", 1e9}, "MiB/s": {"B/s", 1 << 20}, "GiB/s": {"B/s", 1 << 30},
	"MHz": {"Hz", 1e6}, "GHz": {"Hz", 1e9},
	"mW": {"W", 1e-3}, "W": {"W", 1}, "kW": {"W", 1e3},
}

// inBaseUnit rewrites a quantity such as "80 GiB" as a plain number. Other text stays, with no base.
func inBaseUnit(text string) (value, base string) {
	number := strings.TrimRightFunc(text, func(r rune) bool { return r > '9' || r == '/' })
	unit, known := units[text[len(number):]]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !known || err != nil {
		return text, ""
	}
	return strconv.FormatFloat(n*unit.times, 'f', -1, 64), unit.base
}

// DeviceCheck is a compiled constraint or affinity of a device block.
type DeviceCheck struct {
	fact        string // the reference, without "${device." and "}"
	base        string // of the value's unit
	test        test
	whenMissing bool
}

// CompileDevice checks c and prepares it. Its left side is a reference to a device, and its right a literal.
func CompileDevice(c model.Constraint) (*DeviceCheck, error) {
	fact, isReference := strings.CutPrefix(c.Left, "${device.")
	fact, closed := strings.CutSuffix(fact, "}")
	if _, always := deviceFact(&model.GPU{}, fact); !isReference || !closed || !always && !strings.HasPrefix(fact, "attr.") {
		return nil, fmt.Errorf("%q names nothing on a device: use ${device.attr.NAME}, ${device.model}, ${device.vendor}, ${device.type} or ${device.ids}", c.Left)
	}
	if strings.HasPrefix(c.Right, "${") {
		return nil, fmt.Errorf("the value %q of a device's rule must be a literal", c.Right)
	}
	value, base := inBaseUnit(c.Right)
	plain, err := Compile(model.Constraint{Left: fact, Operator: c.Operator, Right: value})
	if err != nil {
		return nil, err
	}
	check := &DeviceCheck{fact: fact, base: base, test: plain.test, whenMissing: plain.whenMissing}
	if fact == "ids" && strings.HasPrefix(c.Operator, "set_contains") {
		// One card has one ID, so this asks for cards out of the set.
		check.test, err = containsAny(value)
	}
	return check, err
}

func deviceFact(gpu *model.GPU, name string) (string, bool) {
	switch name {
	case "vendor":
		return "nvidia", true
	case "type":
		return "gpu", true
	case "model":
		return gpu.Model, true
	case "ids":
		return gpu.ID, true
	}
	value, found := gpu.Attributes[strings.TrimPrefix(name, "attr.")]
	return value, found
}

// Met reports whether the GPU meets the constraint. Quantities compare only in units of one kind.
func (c *DeviceCheck) Met(gpu *model.GPU) bool {
	text, found := deviceFact(gpu, c.fact)
	if !found {
		return c.whenMissing
	}
	if c.base == "" {
		return c.test(text)
	}
	value, base := inBaseUnit(text)
	return base == c.base && c.test(value)
}
