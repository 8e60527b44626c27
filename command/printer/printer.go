// Package printer writes the CLI's output. Names, messages and metadata come
// from tenants, so nothing that passes through a Printer can control a terminal.
package printer

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"text/template"
	"unicode"
)

// Printer writes lines, tables and documents. It keeps the first write error,
// so that its callers need not check each line.
type Printer struct {
	w   io.Writer
	err error
}

// New returns a Printer that writes to w.
func New(w io.Writer) *Printer { return &Printer{w: w} }

// Err returns the first error that a write met.
func (p *Printer) Err() error { return p.err }

// Write passes bytes through as they are, for logs and files that the user asked to see.
func (p *Printer) Write(b []byte) (int, error) {
	if p.err != nil {
		return 0, p.err
	}
	var n int
	n, p.err = p.w.Write(b)
	return n, p.err
}

// Line formats text as fmt.Sprintf does, and ends it with a newline.
func (p *Printer) Line(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = Escape(strings.ReplaceAll(line, "\t", "  "))
	}
	fmt.Fprintln(p, strings.Join(lines, "\n"))
}

// Heading starts a section.
func (p *Printer) Heading(title string) { p.Line("\n%s", title) }

// Row is one line of a table. Each cell is formatted as by fmt.Sprint.
type Row []any

// Table aligns rows under a header, whose titles are separated by "|".
func (p *Printer) Table(header string, rows []Row) {
	lines := []string{strings.ReplaceAll(header, "|", "\t")}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = cell(value)
		}
		lines = append(lines, strings.Join(cells, "\t"))
	}
	p.align(lines, 2)
}

// Pairs aligns rows of a key and a value at their equals signs.
func (p *Printer) Pairs(rows []Row) {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = cell(row[0]) + "\t= " + cell(row[1])
	}
	p.align(lines, 1)
}

// Map prints a map as pairs, in the order of its keys.
func (p *Printer) Map(m map[string]string) {
	p.Pairs(Rows(slices.Sorted(maps.Keys(m)), func(key string) Row { return Row{key, m[key]} }))
}

// Rows makes a row of each item.
func Rows[T any](items []T, row func(T) Row) []Row {
	rows := make([]Row, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return rows
}

func (p *Printer) align(lines []string, gap int) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, gap, ' ', 0)
	for _, line := range lines {
		fmt.Fprintln(columns, line)
	}
	columns.Flush()
	fmt.Fprint(p, text.String())
}

// JSON prints value, indented.
func (p *Printer) JSON(value any) error {
	encoder := json.NewEncoder(p)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	return encoder.Encode(value)
}

// Template prints value through a Go template.
func (p *Printer) Template(text string, value any) error {
	parsed, err := template.New("-t").Parse(text)
	if err != nil {
		return err
	}
	var result strings.Builder
	if err := parsed.Execute(&result, value); err != nil {
		return err
	}
	_, err = fmt.Fprintln(p, result.String())
	return err
}

func cell(value any) string {
	if text := fmt.Sprint(value); text != "" {
		return Escape(text)
	}
	return "<none>"
}

// Escape spells out, as Go would in a string, each character that a terminal
// acts on instead of showing.
func Escape(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
