package template

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"text/template/parse"
	"time"

	"drover/internal/templang"
)

// Limits on one execution of a template.
const (
	maxValue    = 4 << 20  // bytes of the output, or of any one value
	maxMemory   = 64 << 20 // bytes of all the values that it makes
	maxSteps    = 20 << 20 // a step is a look at one element of a value
	stepsPerOp  = 16       // a call, or a turn of a loop
	maxDepth    = 100      // of templates within templates, and of values within values
	maxDuration = 30 * time.Second
)

// meter stops an execution that passes its limits. text/template cannot be
// interrupted, but it turns a function's panic into an error, so instrument plants
// calls to the meter wherever a template can repeat or grow.
type meter struct {
	ctx                  context.Context
	steps, memory, depth int
	err                  error
}

func (m *meter) fail(format string, args ...any) {
	m.err = fmt.Errorf(format, args...)
	panic(m.err)
}

func (m *meter) step() {
	if m.steps += stepsPerOp; m.steps > maxSteps {
		m.fail("it does too much work: it has run for more than %d steps", maxSteps/stepsPerOp)
	}
	if m.ctx.Err() != nil {
		m.fail("it has run for more than %v", maxDuration)
	}
}

func (m *meter) spend(bytes float64) {
	if bytes > float64(maxMemory-m.memory) {
		m.fail("it needs more than %d MiB of memory", maxMemory>>20)
	}
	m.memory += int(max(bytes, 0))
}

// weigh returns about how large a value is when printed. A value that holds itself,
// or holds one part many times over, is stopped here before anything prints it.
func (m *meter) weigh(v reflect.Value) int {
	size := 0
	m.add(&size, v, 0)
	return size
}

func (m *meter) add(size *int, v reflect.Value, depth int) {
	m.steps++
	if *size += 8 + depth; v.Kind() == reflect.String {
		*size += v.Len()
	}
	switch {
	case depth > 2*maxDepth: // a level is a container and an interface
		m.fail("a value holds itself, or nests more than %d deep", maxDepth)
	case *size > maxValue:
		m.fail("a value is larger than %d MiB", maxValue>>20)
	}
	switch v.Kind() {
	case reflect.Interface:
		m.add(size, v.Elem(), depth+1)
	case reflect.Slice:
		for i := range v.Len() {
			m.add(size, v.Index(i), depth+1)
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			m.add(size, entries.Key(), depth+1)
			m.add(size, entries.Value(), depth+1)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			m.add(size, field, depth+1)
		}
	}
}

// wrap meters a function: its arguments, what it is about to cost, and its result.
func (m *meter) wrap(name string, function any) any {
	f, estimate := reflect.ValueOf(function), costOf(name)
	return reflect.MakeFunc(f.Type(), func(args []reflect.Value) []reflect.Value {
		m.step()
		size := m.weigh(reflect.ValueOf(interfaces(args)))
		if estimate != nil {
			m.spend(estimate(args, float64(size)))
		}
		call := f.Call
		if f.Type().IsVariadic() {
			call = f.CallSlice
		}
		results := call(args)
		m.spend(float64(m.weigh(results[0])))
		return results
	}).Interface()
}

func interfaces(values []reflect.Value) []any {
	all := make([]any, len(values))
	for i, v := range values {
		all[i] = v.Interface()
	}
	return all
}

// hooks are the functions that instrument plants. A template cannot name them itself.
func (m *meter) hooks() map[string]any {
	return map[string]any{
		"_step": func() string { m.step(); return "" },
		"_enter": func() string {
			if m.depth++; m.depth > maxDepth {
				m.fail("its templates call each other more than %d deep", maxDepth)
			}
			m.step()
			return ""
		},
		"_leave": func() string { m.depth--; return "" },
		"_weigh": func(v reflect.Value) reflect.Value {
			m.step()
			m.weigh(v)
			switch v.Kind() { // a method may have made it
			case reflect.String:
				m.spend(float64(v.Len()))
			case reflect.Slice:
				m.spend(float64(v.Len()) * float64(v.Type().Elem().Size()))
			}
			return v
		},
	}
}

// instrument plants the meter's hooks in a program. What a provided function
// returns is left alone, since wrap weighs it.
func instrument(p *templang.Program) error {
	hooks := parse.New(templang.Main)
	hooks.Mode = parse.SkipFuncCheck
	if _, err := hooks.Parse("{{_step}}{{_enter}}{{_leave}}{{_weigh}}", "", "", map[string]*parse.Tree{}); err != nil {
		return err
	}
	step, enter, leave := hooks.Root.Nodes[0], hooks.Root.Nodes[1], hooks.Root.Nodes[2]
	weigh := hooks.Root.Nodes[3].(*parse.ActionNode).Pipe
	for _, tree := range p.Trees {
		err := templang.Walk(tree.Root, func(node parse.Node) error {
			switch n := node.(type) {
			case *parse.ListNode:
				n.Nodes = slices.Insert(n.Nodes, 0, step)
			case *parse.PipeNode:
				weighResults(n, weigh.Cmds[0])
			case *parse.CommandNode:
				weighOperands(n, weigh)
			}
			return nil
		})
		if err != nil {
			return err
		}
		tree.Root.Nodes = slices.Concat([]parse.Node{enter}, tree.Root.Nodes, []parse.Node{leave})
	}
	return nil
}

func calleeOf(command *parse.CommandNode) string {
	if function, ok := command.Args[0].(*parse.IdentifierNode); ok {
		return function.Ident
	}
	return ""
}

func weighResults(pipe *parse.PipeNode, weigh *parse.CommandNode) {
	var commands []*parse.CommandNode
	for _, command := range pipe.Cmds {
		commands = append(commands, command)
		if _, wrapped := slices.BinarySearch(templang.Provided(), calleeOf(command)); !wrapped {
			commands = append(commands, weigh)
		}
	}
	pipe.Cmds = commands
}

// weighOperands covers eq and ne, whose errors print what they were given.
func weighOperands(command *parse.CommandNode, weigh *parse.PipeNode) {
	if callee := calleeOf(command); callee != "eq" && callee != "ne" {
		return
	}
	for i, arg := range command.Args {
		if t := arg.Type(); t == parse.NodeVariable || t == parse.NodeField || t == parse.NodeDot || t == parse.NodeChain {
			pipe := weigh.CopyPipe()
			pipe.Cmds = slices.Insert(pipe.Cmds, 0, &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{arg}})
			command.Args[i] = pipe
		}
	}
}

// output is a buffer that refuses to pass maxValue.
type output struct {
	meter *meter
	bytes bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	if o.meter.memory += len(p); o.bytes.Len()+len(p) > maxValue || o.meter.memory > maxMemory {
		o.meter.err = fmt.Errorf("its output is larger than %d MiB", maxValue>>20)
		return 0, o.meter.err
	}
	return o.bytes.Write(p)
}
