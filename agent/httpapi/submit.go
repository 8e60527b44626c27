package httpapi

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/internal/compile"
	"drover/internal/jobspec"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

// admit chooses the namespace of a submitted job and authorises the caller on it.
// The query string outranks the request's body, and that the job itself.
func (c *call) admit(job *api.Job, in api.WriteRequest) (compile.Options, error) {
	if job == nil {
		return compile.Options{}, refusal.Invalid.Errorf(`the request holds no job: send {"Job": {...}}`)
	}
	name := cmp.Or(c.params.Get("namespace"), in.Namespace, deref(job.Namespace), namespace.DefaultName)
	ns, err := c.namespaceNamed(name)
	switch {
	case err != nil:
		return compile.Options{}, err
	case ns.ID == 0:
		return compile.Options{}, refusal.Invalid.Errorf("job %.64q is in nonexistent namespace %.64q", deref(job.ID), name)
	case c.name != "" && c.name != deref(job.ID):
		return compile.Options{}, refusal.Invalid.Errorf("the job's ID %.64q does not match %.64q in the path", deref(job.ID), c.name)
	}
	pool, _ := c.state.Chain(ns).DefaultPool()
	// One who can only plan or validate, and not by delegation, asks on behalf of anyone.
	confined := c.caller.Confined(ns) && (c.caller.Scope() != 0 || c.caller.In(ns).Has(acl.RegisterJob))
	return compile.Options{
		Namespace: ns.ID, DefaultPool: pool, DefaultPriority: c.state.Chain(ns).Priorities().Default,
		Confined: confined, Region: c.config.Server.Region(), Pool: c.poolID,
		Simulated: c.state.HasSimulatedNodes(), MaxCount: c.config.MaxJobCount,
	}, c.checkRegion(in.Region)
}

// compile first asks whether the namespace allows the job's pool, so as not to tell whether one that it does not allow exists.
func (c *call) compile(job *api.Job, opts compile.Options) (*model.Job, []string, error) {
	pool := cmp.Or(deref(job.NodePool), opts.DefaultPool)
	id, found := c.poolID(pool)
	if id = c.state.Successor(id); found {
		pool = c.state.Pool(id).Name // the job keeps the name that it gave, so that a replacement makes it no new version
	}
	if err := c.state.Chain(c.state.Namespace(opts.Namespace)).CheckJob(new(model.Job), pool); err != nil {
		return nil, nil, err
	}
	opts.Oversubscribe = *c.state.SchedulingIn(id).Oversubscribe
	compiled, warnings, err := compile.Job(job, opts)
	if err != nil {
		return nil, warnings, err
	}
	if current := c.state.Job(compiled.JobKey); current != nil {
		compile.Respell(compiled, current.Job)
	}
	return compiled, warnings, c.checkPriority(compiled)
}

func (c *call) poolID(name string) (model.PoolID, bool) {
	if pool := c.state.PoolNamed(name); pool != nil {
		return pool.ID, true
	}
	return 0, false
}

// written answers a write that asks for a job to be scheduled.
type written struct {
	EvalID          string
	EvalCreateIndex uint64
	JobModifyIndex  uint64
	Index           uint64
	Warnings        string
}

// schedule commits a command that may make an evaluation.
func (c *call) schedule(tenant model.NamespaceID, command state.Command, eval model.ID) (*written, error) {
	if err := c.checkIntake(command); err != nil {
		return nil, err
	}
	index, err := c.apply(tenant, command)
	if err != nil {
		return nil, err
	}
	out := &written{JobModifyIndex: index, Index: index}
	if e := c.state.Eval(eval); e != nil { // a pattern for children gets none
		out.EvalID, out.EvalCreateIndex = eval.String(), index
		out.JobModifyIndex = e.JobModifyIndex // older, if the job was no different
	}
	return out, nil
}

func registerJob(c *call, in *api.JobRegisterRequest) (*written, error) {
	opts, err := c.admit(in.Job, in.WriteRequest)
	if err != nil {
		return nil, err
	}
	if in.EvalPriority < 0 || in.EvalPriority > namespace.MaxPriority {
		return nil, refusal.Invalid.Errorf("EvalPriority must be between 1 and %d, not %d", namespace.MaxPriority, in.EvalPriority)
	}
	command := &state.RegisterJob{Eval: model.NewID(), EvalPriority: in.EvalPriority, Enforce: in.EnforceIndex, EnforceIndex: in.JobModifyIndex}
	if in.PreserveCounts || in.PreserveResources {
		if err := c.preserve(in, opts.Namespace, command); err != nil {
			return nil, err
		}
	}
	var warnings []string
	if command.Job, warnings, err = c.compile(in.Job, opts); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.caller.CheckMounts(command.Job), command.Check(c.state)); err != nil { // a refusal need not cost a log entry
		return nil, err
	}
	submission, tooLarge := submissionOf(in.Submission)
	command.Submission = submission
	out, err := c.schedule(opts.Namespace, command, command.Eval)
	if err != nil {
		return nil, err
	}
	if out.EvalID == "" {
		if record := c.state.Job(command.Job.JobKey); record != nil {
			out.JobModifyIndex = min(out.JobModifyIndex, record.Job.ModifyIndex)
		}
	}
	out.Warnings = joinWarnings(append(warnings, tooLarge...))
	return out, nil
}

// preserve copies into a submitted job what it asks to keep of the current version, and binds the command to that version.
func (c *call) preserve(in *api.JobRegisterRequest, ns model.NamespaceID, command *state.RegisterJob) error {
	current := c.state.Job(model.JobKey{Namespace: ns, ID: deref(in.Job.ID)})
	if current == nil {
		return nil
	}
	if !command.Enforce { // or a version that lands meanwhile would lose its figures
		command.Enforce, command.EnforceIndex = true, current.Job.ModifyIndex
	}
	was, err := compile.Source(current.Job, "") // the view might wait for room, and the caller's rights lapse meanwhile
	if err != nil {
		return err
	}
	type taskName struct{ group, task string }
	counts, resources := map[string]*int{}, map[taskName]*api.Resources{}
	for _, group := range was.TaskGroups {
		counts[*group.Name] = group.Count
		for _, task := range group.Tasks {
			resources[taskName{*group.Name, task.Name}] = task.Resources
		}
	}
	for _, group := range in.Job.TaskGroups {
		name := deref(deref(group).Name)
		if counts[name] == nil {
			continue
		}
		if in.PreserveCounts {
			group.Count = counts[name]
		}
		for _, task := range group.Tasks {
			if kept := resources[taskName{name, deref(task).Name}]; kept != nil && in.PreserveResources {
				task.Resources = kept
			}
		}
	}
	return nil
}

// joinWarnings writes warnings as Nomad does.
func joinWarnings(warnings []string) string {
	switch len(warnings) {
	case 0:
		return ""
	case 1:
		return "1 warning:\n\n* " + warnings[0]
	}
	return fmt.Sprintf("%d warnings:\n\n* %s", len(warnings), strings.Join(warnings, "\n* "))
}

// stopJob has no use for ?global, since no job has several regions.
func stopJob(c *call) (*written, error) {
	key, err := c.jobKey()
	if err != nil {
		return nil, err
	}
	purge := c.params.flag("purge")
	if purge && !c.caller.In(c.state.Locate(c.params.namespace())).Has(acl.PurgeJob) {
		return nil, acl.DeniedIn(c.params.namespace(), acl.PurgeJob)
	}
	priority := c.params.number("eval_priority")
	if priority > namespace.MaxPriority {
		c.params.refuse("eval_priority", fmt.Sprint("1 to ", namespace.MaxPriority))
	}
	command := &state.StopJob{Job: key, Purge: purge, Eval: model.NewID(), EvalPriority: int(priority)}
	command.NoShutdownDelay = c.params.flag("no_shutdown_delay")
	return c.schedule(key.Namespace, command, command.Eval)
}

func validateJob(c *call, in *api.JobValidateRequest) (*api.JobValidateResponse, error) {
	opts, err := c.admit(in.Job, in.WriteRequest)
	if err != nil {
		return nil, err
	}
	job, warnings, err := c.compile(in.Job, opts)
	if err == nil {
		err = (&state.RegisterJob{Job: job}).Check(c.state)
	}
	out := &api.JobValidateResponse{DriverConfigValidated: true, ValidationErrors: compile.Problems(err), Warnings: joinWarnings(warnings)}
	if err != nil {
		out.Error = err.Error()
	}
	return out, nil
}

func parseJob(c *call, in *api.JobsParseRequest) (*api.Job, error) {
	if _, err := c.namespaceNamed(c.params.namespace()); err != nil {
		return nil, err
	}
	if in.JobHCL == "" {
		return nil, refusal.Invalid.Errorf("JobHCL is empty")
	}
	source := jobspec.Source{Name: "input.hcl", Text: []byte(in.JobHCL)}
	if in.Variables != "" {
		source.VarFiles = []jobspec.File{{Name: "variables.hcl", Text: []byte(in.Variables)}}
	}
	job, err := jobspec.Parse(source)
	if err == nil && in.Canonicalize {
		job.Canonicalize()
	}
	return job, err
}
