package command

import (
	"errors"
	"os"

	"github.com/hashicorp/nomad/api"
	"github.com/urfave/cli/v3"

	"drover/internal/jobspec"
)

// jobFileFlags adds to a command's flags those that call.readJob reads.
func jobFileFlags(own ...cli.Flag) flags {
	return append(own,
		listFlag("var", "set a variable, as `NAME=VALUE`"),
		listFlag("var-file", "set variables from an HCL or JSON `FILE`"),
		boolFlag("json", "the file is the API's JSON, whatever it looks like"),
		&cli.BoolFlag{Name: "hcl2-strict", Value: true, DefaultText: "true", Usage: "refuse values for variables that the job does not declare"})
}

// readJob parses the job file that the first argument names.
func (c *call) readJob() (*api.Job, error) {
	job, _, err := c.readSubmission()
	return job, err
}

// readSubmission also returns the file and its variables, for the servers to keep.
func (c *call) readSubmission() (*api.Job, *api.JobSubmission, error) {
	name := inputName(c.arg(0))
	text, err := c.readFile(c.arg(0))
	if err != nil {
		return nil, nil, err
	}
	if c.Bool("json") || jobspec.IsJSON(name, text) {
		if c.given("var", "var-file") != "" {
			return nil, nil, errors.New("a job in the API's JSON has no variables for -var or -var-file to set")
		}
		job, err := jobspec.ParseJSON(name, text)
		return job, &api.JobSubmission{Source: string(text), Format: "json"}, err
	}
	submission := &api.JobSubmission{Source: string(text), Format: "hcl2"}
	source := jobspec.Source{
		Name: name, Text: text,
		Dir:  ".", // as in Nomad, file() starts from the working directory and not the job file's
		Vars: c.StringSlice("var"), Env: os.Environ(), Lenient: !c.Bool("hcl2-strict"),
	}
	for _, path := range c.StringSlice("var-file") {
		text, err := c.readFile(path)
		if err != nil {
			return nil, nil, err
		}
		source.VarFiles = append(source.VarFiles, jobspec.File{Name: inputName(path), Text: text})
		submission.Variables += string(text) + "\n"
	}
	job, err := jobspec.Parse(source)
	if err != nil {
		return nil, nil, err
	}
	submission.VariableFlags, err = keyValues(source.Vars)
	return job, submission, err
}
