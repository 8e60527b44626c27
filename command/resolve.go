package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// maxCandidates is how many matches of an ambiguous prefix are shown.
const maxCandidates = 20

// kind describes objects that can be named by a prefix.
type kind[T any] struct {
	noun  string
	list  func(*api.QueryOptions) ([]T, *api.QueryMeta, error)
	id    func(T) string
	label func(T) string // what tells candidates apart, besides the ID; may be nil

	namespaced bool
}

// resolve finds the one object that prefix names. An exact match wins.
func (k kind[T]) resolve(c *call, prefix string) (found T, err error) {
	if prefix == "" {
		return found, usageError(c.Command, "the %s's name is empty", k.noun)
	}
	q := c.query()
	q.Prefix = prefix
	matches, _, err := k.list(q)
	if err != nil {
		return found, err
	}
	inexact := func(match T) bool { return k.id(match) != prefix }
	if exact := slices.DeleteFunc(slices.Clone(matches), inexact); len(exact) > 0 {
		matches = exact // one in each namespace
	}
	switch namespace := cmp.Or(c.config.Namespace, api.DefaultNamespace); {
	case len(matches) == 0 && k.namespaced && namespace != api.AllNamespacesNamespace:
		return found, fmt.Errorf("no %s with prefix or ID %q found in namespace %q", k.noun, prefix, namespace)
	case len(matches) == 0:
		return found, fmt.Errorf("no %s with prefix or ID %q found", k.noun, prefix)
	case len(matches) == 1:
		return matches[0], nil
	}
	candidates := make([]string, len(matches))
	for i, match := range matches {
		candidates[i] = k.id(match)
		if k.label != nil {
			candidates[i] += "  " + k.label(match)
		}
	}
	return found, ambiguous(prefix, k.noun, candidates)
}

// confirmed resolves prefix for a destructive command, which asks before it acts on an inexact match.
func (k kind[T]) confirmed(c *call, verb, prefix string) (T, error) {
	found, err := k.resolve(c, prefix)
	if err == nil && k.id(found) != prefix {
		err = c.confirm("Are you sure you want to %s %s %q?", verb, k.noun, k.id(found))
	}
	return found, err
}

func ambiguous(prefix, noun string, candidates []string) error {
	shown := candidates
	if len(shown) > maxCandidates {
		shown = append(shown[:maxCandidates:maxCandidates], "...")
	}
	return fmt.Errorf("prefix %q matched multiple %ss:\n  %s", prefix, noun, strings.Join(shown, "\n  "))
}

func (c *call) jobs() kind[*api.JobListStub] {
	return kind[*api.JobListStub]{
		noun: "job", namespaced: true,
		list:  c.api.Jobs().List,
		id:    func(j *api.JobListStub) string { return j.ID },
		label: func(j *api.JobListStub) string { return fmt.Sprintf("(%s, in namespace %s)", j.Status, j.Namespace) },
	}
}

// findJob resolves a job, and enters its namespace.
func (c *call) findJob(prefix string) (string, error) {
	job, err := c.jobs().resolve(c, prefix)
	if err != nil {
		return "", err
	}
	c.enter(job.Namespace)
	return job.ID, nil
}

// findAlloc reads an allocation, and enters its namespace. A full ID is found in any namespace.
func (c *call) findAlloc(id string) (*api.Allocation, error) {
	if len(id) != fullIDLength {
		stub, err := kind[*api.AllocationListStub]{
			noun: "allocation", namespaced: true,
			list:  c.api.Allocations().List,
			id:    func(a *api.AllocationListStub) string { return a.ID },
			label: func(a *api.AllocationListStub) string { return fmt.Sprintf("%s (%s)", a.Name, a.ClientStatus) },
		}.resolve(c, id)
		if err != nil {
			return nil, err
		}
		id = stub.ID
	}
	alloc, _, err := c.api.Allocations().Info(id, c.query())
	if err != nil {
		return nil, err
	}
	c.enter(alloc.Namespace)
	return alloc, nil
}

// findEval reads an evaluation, and enters its namespace. A full ID is found in any namespace.
func (c *call) findEval(id string) (eval *api.Evaluation, err error) {
	if len(id) == fullIDLength {
		eval, _, err = c.api.Evaluations().Info(id, c.query())
	} else {
		eval, err = kind[*api.Evaluation]{
			noun: "evaluation", namespaced: true,
			list:  c.api.Evaluations().List,
			id:    func(e *api.Evaluation) string { return e.ID },
			label: func(e *api.Evaluation) string { return fmt.Sprintf("%s (%s)", e.JobID, e.Status) },
		}.resolve(c, id)
	}
	if err == nil {
		c.enter(eval.Namespace)
	}
	return eval, err
}
