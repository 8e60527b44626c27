package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/jobspec"
	"drover/internal/wire/httperr"
	"drover/internal/wire/rest"
)

type runPage struct {
	jobFile
	Menu menu
}

// loadJobFile starts from the file of ?job, or from none.
func loadJobFile(v *visit) (runPage, error) {
	file := jobFile{Namespace: v.param("namespace")}
	if ref := (jobRef{file.Namespace, v.param("job")}); ref.ID != "" {
		var job api.Job
		err := v.get(ref.api(""), &job)
		if err == nil {
			file, err = v.fileOf(ref, &job)
		}
		if err != nil {
			return runPage{}, err
		}
	}
	return v.runPage(file)
}

func editJobFile(v *visit) (runPage, error) { return v.runPage(v.jobFile()) }

func (v *visit) runPage(file jobFile) (runPage, error) {
	v.titled("Run a job", link{"Jobs", "/ui/jobs"})
	m, err := v.namespaceMenu("", file.Namespace)
	if m.Chosen == "" && slices.Contains(m.Options, api.DefaultNamespace) {
		m.Chosen = api.DefaultNamespace
	}
	return runPage{file, m}, err
}

// parse reads the file as `job run` does: a namespace in it outranks the form's.
func (v *visit) parse(file jobFile) (job *api.Job, ref jobRef, kept api.JobSubmission, err error) {
	kept = api.JobSubmission{Source: file.Source, Variables: file.Variables, Format: "hcl2"}
	switch text := []byte(file.Source); {
	case strings.TrimSpace(file.Source) == "":
		err = invalidf("Paste a job file, or choose one.")
	case !jobspec.IsJSON("input", text):
		err = v.put(at("/v1/jobs/parse?namespace=%s", file.Namespace), api.JobsParseRequest{JobHCL: file.Source, Variables: file.Variables}, &job)
	case strings.TrimSpace(file.Variables) != "":
		err = invalidf("A job in the API's JSON has no variables to set.")
	default:
		kept.Format = "json"
		if job, err = jobspec.ParseJSON("input.json", text); err != nil {
			err = invalidf("%v", err)
		} else if orZero(job.ID) == "" {
			err = invalidf("The job has no ID.")
		}
	}
	if err != nil {
		return nil, ref, kept, err
	}
	return job, jobRef{cmp.Or(orZero(job.Namespace), file.Namespace, api.DefaultNamespace), orZero(job.ID)}, kept, nil
}

type planPage struct {
	File jobFile
	Job  jobRef
	Can  rights
	rest.PlanResponse
}

func planJobFile(v *visit) (p planPage, err error) {
	v.titled("Plan", link{"Jobs", "/ui/jobs"})
	p.File = v.jobFile()
	job, ref, _, err := v.parse(p.File)
	if err != nil {
		return p, err
	}
	if err := v.put(ref.api("/plan"), api.JobPlanRequest{Job: job, Diff: true}, &p.PlanResponse); err != nil {
		return p, err
	}
	p.Job = ref
	p.Can, err = v.rightsIn(ref.Namespace, "")
	return p, err
}

// Victims counts what the plan would evict.
func (p planPage) Victims() int { return len(p.Annotations.PreemptedAllocs) + p.HiddenVictims }

// runJobFile submits the job only if it is still at the index that its plan saw.
func runJobFile(v *visit) (done, error) {
	f := &fields{visit: v}
	index := f.serial("index")
	if f.err != nil {
		return done{}, f.err
	}
	job, ref, kept, err := v.parse(v.jobFile())
	if err != nil {
		return done{}, err
	}
	var out api.JobRegisterResponse
	in := api.JobRegisterRequest{Job: job, Submission: &kept, EnforceIndex: true, JobModifyIndex: index}
	if err := v.put(at("/v1/jobs?namespace=%s", ref.Namespace), in, &out); err != nil {
		if strings.Contains(err.Error(), api.RegisterEnforceIndexErrPrefix) {
			err = httperr.Errorf(httperr.Status(err), "Someone changed the job after this plan, so nothing was run. Choose Edit, and plan again.")
		}
		return done{}, err
	}
	return done{ref.URL(""), strings.TrimSpace(fmt.Sprintf("Job %s is submitted. %s", ref.ID, out.Warnings))}, nil
}
