// Package jobspec reads job files, in Nomad's HCL2 job language or as the
// API's JSON, into an api.Job. It judges only the language: whether a job can
// run is decided when it is compiled.
//
// Servers parse tenants' text, so every stage is bounded. Text is checked
// before a recursive parser sees it (syntax.go), and evaluation draws on one
// budget for each job (budget.go). Every error is a refusal.Invalid.
package jobspec

import (
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/nomad/api"
	"github.com/zclconf/go-cty/cty"

	"drover/internal/refusal"
)

// Source is a job file and the inputs that it may draw on.
type Source struct {
	Name string // names the file in messages
	Text []byte

	// Dir is where relative paths start. If it is empty, every function that
	// would look at this machine is refused.
	Dir string

	// Values for variables. Vars overrides VarFiles, which overrides Env;
	// within each, the last wins.
	Vars     []string // NAME=VALUE
	VarFiles []File
	Env      []string // as os.Environ; DROVER_VAR_NAME overrides NOMAD_VAR_NAME

	// Lenient lets Vars and VarFiles set variables that the job does not declare.
	Lenient bool
}

// File is a file of values for variables, in HCL or JSON.
type File struct {
	Name string
	Text []byte
}

// parser holds the state of one call to Parse.
type parser struct {
	budget
	root    *hcl.EvalContext // holds var, local and the functions
	text    []byte           // of the job file
	blocks  int              // decoded or generated so far
	secrets []string         // the values of sensitive variables
}

var fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "job", LabelNames: []string{"name"}},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "variables"},
	{Type: "locals"},
}}

const panicSummary = "Cannot evaluate the file"

// Parse reads a job in HCL's native or JSON syntax. It fills in only the few
// defaults that Nomad's parser does, and leaves the rest unset.
func Parse(src Source) (*api.Job, error) {
	return parseWithin(src, budget{left: maxWork, deadline: time.Now().Add(maxTime)})
}

func parseWithin(src Source, b budget) (job *api.Job, err error) {
	p := &parser{budget: b}
	defer func() {
		// cty reports some misuse by panicking, and a file decides how it is used.
		if r := recover(); r != nil {
			job, err = nil, errorAt(hcl.Range{Filename: src.Name}, panicSummary, "%v.", r)
		}
		if err != nil {
			err = refusal.Invalid.Errorf("%s", describe(err, p.secrets))
		}
	}()
	return p.parse(src)
}

func (p *parser) parse(src Source) (*api.Job, error) {
	body, text, err := p.parseFile(src.Name, src.Text)
	if err != nil {
		return nil, err
	}
	p.text = slices.Clip(text)
	content, diags := body.Content(fileSchema)
	if diags.HasErrors() {
		return nil, diags
	}
	blocks := content.Blocks.ByType()
	jobs := blocks["job"]
	if len(jobs) == 0 {
		return nil, errorAt(hcl.Range{Filename: src.Name}, "Missing job block", `A file needs one job "NAME" { ... } block.`)
	}
	if len(jobs) > 1 {
		return nil, duplicate("job block", jobs[1].DefRange, jobs[0].DefRange)
	}

	p.root = &hcl.EvalContext{Functions: p.functions(src.Dir), Variables: map[string]cty.Value{}}
	if err := p.defineVariables(content.Blocks, src); err != nil {
		return nil, err
	}
	if err := p.defineLocals(blocks["locals"]); err != nil {
		return nil, err
	}
	return p.decodeJob(block{jobs[0], p.root})
}
