package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"drover/internal/templang"
)

// turns bounds how many templates the agent executes at once, and so their memory.
var turns = make(chan struct{}, 4)

// execution is one run of a template against what its manager's watches hold.
type execution struct {
	*Manager
	meter    meter
	template *template.Template

	used    map[*watch]uint64 // the version of each that it read
	missing map[string]string // why each thing that it needs is not there; "": it is on its way
	secrets map[*variable]bool
}

// lack records that something is not there. The first reason stands.
func (e *execution) lack(label, why string) {
	if _, known := e.missing[label]; !known {
		e.missing[label] = why
	}
}

func (e *execution) functions() map[string]any {
	notepad := newScratch()
	env := func(name string) string { value, _ := e.task.Lookup(name); return value }
	return map[string]any{
		"env": env, "envOrDefault": e.envOrDefault, "mustEnv": e.mustEnv,
		"file": e.file, "executeTemplate": e.executeTemplate, "scratch": func() scratch { return notepad },
		"nomadVar": e.nomadVar, "nomadVarExists": e.nomadVarExists,
		"nomadVarList": e.nomadVarList, "nomadVarListSafe": e.nomadVarListSafe,
		"nomadService": e.nomadService, "nomadServices": e.services, "service": e.service, "services": e.services,
	}
}

func (e *execution) envOrDefault(name, otherwise string) string {
	if value, found := e.task.Lookup(name); found {
		return value
	}
	return otherwise
}

func (e *execution) mustEnv(name string) (string, error) {
	if value, _ := e.task.Lookup(name); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("%s is not set", name)
}

func (e *execution) executeTemplate(name string, data ...any) (string, error) {
	if len(data) > 1 {
		return "", errors.New("want a name and at most one value")
	}
	out := output{meter: &e.meter}
	err := e.template.ExecuteTemplate(&out, name, append(data, nil)[0])
	return out.bytes.String(), err
}

// bind gives a file's program the functions that it names, each metered.
func (e *execution) bind(f *file) error {
	functions, own := e.meter.hooks(), e.functions()
	for name := range f.program.Calls {
		function := own[name]
		if function == nil {
			function = helpers()[name]
		}
		if slices.Contains(e.config.FunctionDenylist, name) {
			functions[name] = func(...any) (string, error) { return "", errors.New("this node's function_denylist forbids it") }
		} else if function != nil {
			functions[name] = e.meter.wrap(name, function)
		}
	}
	e.template = template.New(templang.Main).Funcs(functions).Option("missingkey=zero")
	if f.Strict {
		e.template.Option("missingkey=error")
	}
	for name, tree := range f.program.Trees {
		if _, err := e.template.AddParseTree(name, tree); err != nil {
			return err
		}
	}
	return nil
}

// execute runs a file's template, and notes in it what that used and lacked. While
// something is lacking, the result means nothing.
func (m *Manager) execute(f *file) ([]byte, error) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-m.ctx.Done():
		return nil, m.ctx.Err()
	}
	ctx, cancel := context.WithTimeout(m.ctx, maxDuration)
	defer cancel()
	e := &execution{Manager: m, meter: meter{ctx: ctx}, used: map[*watch]uint64{}, missing: map[string]string{}, secrets: map[*variable]bool{}}
	if err := e.bind(f); err != nil {
		return nil, err
	}
	out := output{meter: &e.meter}
	err := e.template.Execute(&out, nil)
	f.used, f.missing = e.used, e.missing
	if err == nil || len(e.missing) > 0 {
		return out.bytes.Bytes(), e.meter.err
	}
	return nil, cmp.Or(e.meter.err, e.explain(err))
}

// explain takes the meter's hooks out of an error, and the variables' values, since it will be an event.
func (e *execution) explain(err error) error {
	const maxMessage, minSecret = 1 << 10, 4
	message := strings.ReplaceAll(templang.Explain(err).Error(), " | _weigh", "")
	var pairs []string
	for v := range e.secrets {
		for _, value := range v.Items {
			if len(value) >= minSecret {
				pairs = append(pairs, strconv.Quote(value), "<redacted>", value, "<redacted>")
			}
		}
	}
	message = strings.NewReplacer(pairs...).Replace(message)
	return errors.New(strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""))
}
