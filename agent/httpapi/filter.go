package httpapi

import (
	"fmt"
	"reflect"

	"github.com/hashicorp/go-bexpr"

	"drover/internal/refusal"
)

// Nested brackets cost bexpr's parser exponential time, and nested any or all its evaluator.
const (
	maxFilterBytes   = 4 << 10
	maxFilterSteps   = 1 << 20 // of the parser
	maxFilterLookups = 100_000 // in one object
)

// filter is a go-bexpr expression whose cost is bounded.
type filter struct {
	evaluator *bexpr.Evaluator
	lookups   int
}

func newFilter(expression string) (f *filter, err error) {
	if len(expression) > maxFilterBytes {
		return nil, refusal.Invalid.Errorf("the filter is longer than %d bytes", maxFilterBytes)
	}
	f = new(filter)
	if f.evaluator, err = bexpr.CreateEvaluator(expression, bexpr.WithMaxExpressions(maxFilterSteps), bexpr.WithHookFn(f.count)); err != nil {
		return nil, refusal.Invalid.Errorf("failed to read filter expression: %w", err)
	}
	return f, nil
}

// count can stop an evaluation only by panicking.
func (f *filter) count(field reflect.Value) reflect.Value {
	if f.lookups++; f.lookups > maxFilterLookups {
		panic(fmt.Sprintf("it looks at more than %d fields of one object", maxFilterLookups))
	}
	return field
}

// passes recovers from count, and from bexpr itself when an operator meets the wrong kind of field.
func (f *filter) passes(object any) (passes bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	f.lookups = 0
	return f.evaluator.Evaluate(object)
}
