// Package refusal marks the errors that are the caller's doing, so that the API
// can answer them with a 4xx wherever they arose.
package refusal

import (
	"errors"
	"fmt"
)

// Kind says why a request was refused.
type Kind uint8

// The kinds of refusal. None is the kind of every other error.
const (
	None     Kind = iota
	Invalid       // malformed, or against a rule
	NotFound      // names something that does not exist
	Conflict      // legal, but not in the present state
	Denied        // the caller lacks the right
)

type refusal struct {
	error
	kind Kind
}

func (r refusal) Unwrap() error { return r.error }

// Errorf returns a refusal of this kind, formatted as by fmt.Errorf.
func (k Kind) Errorf(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), k}
}

// KindOf returns the kind of the first refusal in err's chain.
func KindOf(err error) Kind {
	r, _ := errors.AsType[refusal](err)
	return r.kind
}
