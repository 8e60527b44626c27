package jobspec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
)

const (
	maxErrors      = 10
	maxErrorLength = 1000
)

func diagnose(at hcl.Range, summary, detail string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(detail, args...), Subject: &at}}
}

func errorAt(at hcl.Range, summary, detail string, args ...any) error {
	return diagnose(at, summary, detail, args...)
}

func duplicate(what string, at, first hcl.Range) error {
	return errorAt(at, "Duplicate "+what, "Only one is allowed, and there is another on line %d.", first.Start.Line)
}

// describe renders an error for a terminal, one line for each problem, with
// the secrets hidden.
func describe(err error, secrets []string) string {
	diags, ok := errors.AsType[hcl.Diagnostics](err)
	if !ok {
		return printable(err.Error())
	}
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int {
		return cmp.Compare(subject(a).Start.Byte, subject(b).Start.Byte)
	})
	var lines []string
	for _, d := range diags[:min(len(diags), maxErrors)] {
		detail := d.Detail
		if reveals(detail, secrets) {
			detail = "The rest is hidden because it shows a sensitive variable."
		}
		lines = append(lines, printable(fmt.Sprintf("%s: %s; %s", position(subject(d)), d.Summary, detail)))
	}
	if more := len(diags) - maxErrors; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(slices.Compact(lines), "\n")
}

// reveals reports whether a secret starts in the part of a text that is shown.
func reveals(text string, secrets []string) bool {
	const start = 64
	text = text[:min(len(text), maxErrorLength+start)]
	return slices.ContainsFunc(secrets, func(s string) bool { return strings.Contains(text, s[:min(len(s), start)]) })
}

func subject(d *hcl.Diagnostic) hcl.Range {
	if d.Subject == nil {
		return hcl.Range{}
	}
	return *d.Subject
}

func position(r hcl.Range) string {
	if r.Start.Line == 0 {
		return r.Filename
	}
	return fmt.Sprintf("%s:%d:%d", r.Filename, r.Start.Line, r.Start.Column)
}

// printable makes one line of bounded length, with no control characters.
func printable(s string) string {
	if len(s) > maxErrorLength {
		s = s[:maxErrorLength] + "..."
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s)
}
