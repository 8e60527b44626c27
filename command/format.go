package command

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"drover/command/printer"
)

type row = printer.Row

const (
	shortIDLength = 8
	fullIDLength  = 36
)

// id shortens an ID, unless -verbose is set.
func (c *call) id(id string) string {
	if c.Bool("verbose") || len(id) < shortIDLength {
		return id
	}
	return id[:shortIDLength]
}

// age says how long ago a time in Unix nanoseconds was, or under -verbose, when.
func (c *call) age(nanos int64) string {
	if c.Bool("verbose") {
		return timestamp(time.Unix(0, nanos))
	}
	return relative(time.Unix(0, nanos))
}

func relative(t time.Time) string {
	span, direction := time.Since(t), "ago"
	if span < 0 {
		span, direction = -span, "from now"
	}
	const day = 24 * time.Hour
	switch span = span.Round(time.Second); {
	case span >= day:
		return fmt.Sprintf("%dd%dh %s", span/day, span%day/time.Hour, direction)
	case span >= time.Hour:
		return fmt.Sprintf("%dh%dm %s", span/time.Hour, span%time.Hour/time.Minute, direction)
	}
	return fmt.Sprintf("%s %s", span, direction)
}

func timestamp(t time.Time) string {
	if t.Unix() <= 0 {
		return "N/A"
	}
	return t.Local().Format(time.RFC3339)
}

func mebibytes(n int64) string { return humanize.IBytes(uint64(n) << 20) }

// count puts a number before a noun, which it makes plural where needed.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// value returns what p points to, or the zero value for the API's many absent fields.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// sorted ranges over a map in the order of its keys.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range sortedKeys(m) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

var plainWord = regexp.MustCompile(`^[\w./:,=@+-]+$`)

// shellWord quotes text for a command that the user may paste into a shell.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// suggest spells a command that works in a namespace.
func suggest(command, namespace string, args ...string) string {
	words := []string{"drover", command}
	if namespace != "" && namespace != "default" {
		words = append(words, "-namespace", shellWord(namespace))
	}
	for _, arg := range args {
		words = append(words, shellWord(arg))
	}
	return strings.Join(words, " ")
}
