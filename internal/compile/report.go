package compile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Problems lists what is wrong with a job, given the error that Job returned.
func Problems(err error) []string {
	if list, ok := errors.AsType[problemList](err); ok {
		return list
	}
	if err != nil {
		return []string{err.Error()}
	}
	return nil
}

type problemList []string

func (p problemList) Error() string {
	if len(p) == 1 {
		return p[0]
	}
	return "the job has several problems:\n  * " + strings.Join(p, "\n  * ")
}

// notes keeps the first maxNotes distinct messages and counts the rest.
type notes struct {
	kept    []note
	dropped int
}

// note is a message, the first place where it applies, and how often it applies again.
type note struct {
	prefix, text string
	repeats      int
}

func (n *notes) add(at place, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	switch i := slices.IndexFunc(n.kept, func(old note) bool { return old.text == text }); {
	case i >= 0:
		n.kept[i].repeats++
	case len(n.kept) < maxNotes:
		n.kept = append(n.kept, note{prefix: at.prefix(), text: text})
	default:
		n.dropped++
	}
}

func (n *notes) empty() bool { return len(n.kept) == 0 }

func (n *notes) list() (lines []string) {
	for _, note := range n.kept {
		line := note.prefix + note.text
		if note.repeats > 0 {
			line += fmt.Sprintf(" (and %d more like it)", note.repeats)
		}
		lines = append(lines, line)
	}
	if n.dropped > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", n.dropped))
	}
	return lines
}

// place is the block of the job that the compiler is in: the job itself, a group or a task.
type place struct {
	*compiler
	groupName, taskName *string
}

func (at place) inGroup(g *api.TaskGroup) place { return place{at.compiler, g.Name, nil} }
func (at place) inTask(t *api.Task) place       { return place{at.compiler, at.groupName, &t.Name} }

func (at place) prefix() string {
	switch {
	case at.taskName != nil:
		return fmt.Sprintf("group %.64q, task %.64q: ", *at.groupName, *at.taskName)
	case at.groupName != nil:
		return fmt.Sprintf("group %.64q: ", *at.groupName)
	}
	return ""
}

func (at place) refusef(format string, args ...any) { at.problems.add(at, format, args...) }
func (at place) warnf(format string, args ...any)   { at.warnings.add(at, format, args...) }

// within refuses a value outside low to high, and reports whether it is inside.
func within[T cmp.Ordered](at place, word string, value, low, high T) bool {
	ok := low <= value && value <= high
	if !ok {
		at.refusef("%s must be between %v and %v, not %v", word, low, high, value)
	}
	return ok
}

// atLeast refuses a value below low, and reports whether it is not.
func atLeast[T cmp.Ordered](at place, word string, value, low T) bool {
	if value < low {
		at.refusef("%s must be at least %v, not %v", word, low, value)
	}
	return value >= low
}

// oneOf refuses a value that is not among the choices, and returns it as their type.
func oneOf[T ~string](at place, word, value string, choices ...T) T {
	for _, choice := range choices {
		if T(value) == choice {
			return choice
		}
	}
	at.refusef("%s must be one of %q, not %.64q", word, append([]T(nil), choices...), value)
	return T(value)
}
