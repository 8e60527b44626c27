package compile

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// Screening reports what does not run and takes it out, along with the nulls on
// which Canonicalize would panic. It also gives "nothing" one spelling, nil, so
// that jobs which mean the same have the same source.

func (at place) screenJob(job *api.Job) {
	at.jobDefaults(job)

	unsupported(at, &job.Multiregion, "multiregion", "submit the job to each cluster")
	unsupported(at, &job.Payload, "a payload in the job itself", "use job dispatch")
	ignored(at, &job.ConsulNamespace, "the Consul namespace", "jobs do not use Consul")
	ignored(at, &job.VaultNamespace, "the Vault namespace", "jobs do not use Vault")

	if len(job.Datacenters) > maxDatacenters {
		at.refusef("datacenters has %d entries; the limit is %d", len(job.Datacenters), maxDatacenters)
	}
	if slices.ContainsFunc(job.Datacenters, func(name string) bool { return len(name) > maxNameBytes }) {
		at.refusef("a name in datacenters is longer than %d bytes", maxNameBytes)
	}
	present(&job.Meta)
	if job.UI != nil {
		blocks(at, &job.UI.Links, "ui link", maxSourceBytes)
		if job.UI.Description == "" && job.UI.Links == nil {
			job.UI = nil
		}
	}
	at.screenRules(&job.Constraints, &job.Affinities)
	at.screenSpreads(&job.Spreads)
	for _, g := range blocks(at, &job.TaskGroups, "group", maxGroups) {
		g.Name = orDefault(g.Name, "")
		at.inGroup(g).screenGroup(g)
	}
}

// jobDefaults sets the defaults that are the server's to choose. In these fields
// the zero value means unset.
func (at place) jobDefaults(job *api.Job) {
	region := cmp.Or(at.opts.Region, api.GlobalRegion)
	if asked := *orDefault(job.Region, region); asked != region && asked != api.GlobalRegion {
		at.refusef("region %.64q is not this cluster's, which is %q", asked, region)
	}
	job.Region = &region
	job.ID = orDefault(job.ID, "")
	job.Name = orDefault(job.Name, *job.ID)
	job.Type = orDefault(job.Type, api.JobTypeService)
	oneOf(at, "type", *job.Type, model.Service, model.Batch, model.System, model.Sysbatch)
	job.Priority = orDefault(job.Priority, cmp.Or(at.opts.DefaultPriority, 50))
	job.NodePool = orDefault(job.NodePool, cmp.Or(at.opts.DefaultPool, api.NodePoolDefault))
	if len(job.Datacenters) == 0 {
		job.Datacenters = []string{"*"}
	}
}

// Advice that several fields share.
const (
	noVault  = "keep the secret in a variable, and read it with nomadVar in a template"
	noConsul = "services go in the built-in catalogue"
)

func (at place) screenGroup(g *api.TaskGroup) {
	unsupported(at, &g.MaxRunDuration, "max_run_duration", "run the command under timeout(1)")
	if g.Consul != nil && *g.Consul == (api.Consul{}) { // older Nomads add one to every job
		at.warnf("an empty consul block is ignored: jobs do not use Consul")
		g.Consul = nil
	}
	ignored(at, &g.Consul, "consul", noConsul)

	present(&g.ShutdownDelay)
	present(&g.Volumes)
	at.screenServices(&g.Services)
	present(&g.Meta)
	at.screenOldDisconnect(g)
	at.screenNetworks(&g.Networks)
	at.screenRules(&g.Constraints, &g.Affinities)
	at.screenSpreads(&g.Spreads)
	for _, t := range blocks(at, &g.Tasks, "task", maxTasks) {
		at.inTask(t).screenTask(t)
	}
}

// screenOldDisconnect rewrites the three fields that the disconnect block replaced.
//
//nolint:staticcheck // deprecated fields are what it is for
func (at place) screenOldDisconnect(g *api.TaskGroup) {
	var old api.DisconnectStrategy
	moved := func(word, to string) {
		if g.Disconnect != nil {
			at.refusef("%s cannot stand beside a disconnect block: use only disconnect { %s }", word, to)
		} else {
			at.warnf("%s is deprecated: use disconnect { %s }", word, to)
		}
	}
	if present(&g.MaxClientDisconnect) {
		moved("max_client_disconnect", "lost_after")
		old.LostAfter = g.MaxClientDisconnect
	}
	if present(&g.StopAfterClientDisconnect) {
		moved("stop_after_client_disconnect", "stop_on_client_after")
		old.StopOnClientAfter = g.StopAfterClientDisconnect
	}
	if present(&g.PreventRescheduleOnLost) {
		moved("prevent_reschedule_on_lost", "replace = false")
		old.Replace = new(false)
	}
	g.MaxClientDisconnect, g.StopAfterClientDisconnect, g.PreventRescheduleOnLost = nil, nil, nil
	if g.Disconnect == nil && old != (api.DisconnectStrategy{}) {
		g.Disconnect = new(old)
	}
}

// nomadIdentity is what Nomad's servers add to every task, so it is in jobs exported from them.
var nomadIdentity = &api.WorkloadIdentity{Name: "default", Audience: []string{"nomadproject.io"}}

func (at place) screenTask(t *api.Task) {
	if t.Identity != nil && reflect.DeepEqual(t.Identity, nomadIdentity) {
		t.Identity = nil
	}
	unsupported(at, &t.CSIPluginConfig, "csi_plugin", "mount the storage on the nodes, and offer it as a host volume")
	unsupported(at, &t.Vault, "vault", noVault)
	unsupported(at, &t.Secrets, "secret", noVault)
	unsupported(at, &t.Kind, "kind", "there is no Consul Connect; run the proxy as a plain task")
	unsupported(at, &t.Schedule, "schedule", "use a periodic job")
	if blocks(at, &t.ScalingPolicies, "scaling", maxTaskBlocks) != nil {
		at.warnf("scaling in a task is ignored: nothing recommends a task's resources")
	}
	ignored(at, &t.Consul, "consul", noConsul)
	if logs := t.LogConfig; logs != nil && logs.Enabled != nil {
		at.warnf("logs enabled is ignored: use disabled")
	}

	at.screenServices(&t.Services)
	blocks(at, &t.Identities, "identity", maxTaskBlocks)
	blocks(at, &t.Templates, "template", maxTemplates)
	blocks(at, &t.Artifacts, "artifact", maxTaskBlocks)
	blocks(at, &t.VolumeMounts, "volume_mount", maxTaskBlocks)
	blocks(at, &t.Actions, "action", maxTaskBlocks)
	present(&t.Config)
	present(&t.Env)
	present(&t.Meta)
	at.screenRules(&t.Constraints, &t.Affinities)
	if t.Resources != nil {
		at.screenResources(t.Resources)
	}
}

// present reports whether a field says anything, and zeroes one that does not.
// An empty block says something; an empty list or a pointer to false does not.
func present[T any](field *T) bool {
	v := reflect.ValueOf(field).Elem()
	empty := v.IsZero()
	if empty {
		return false
	}
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		empty = v.Len() == 0
	case reflect.Pointer:
		empty = v.Elem().Kind() != reflect.Struct && v.Elem().IsZero()
	}
	if empty {
		v.SetZero()
	}
	return !empty
}

// unsupported refuses a field that is set, and zeroes it.
func unsupported[T any](at place, field *T, word, instead string) {
	if present(field) {
		at.refusef("%s is not supported: %s", word, instead)
		*field = *new(T)
	}
}

// ignored warns of a field that is set. It stays in the source.
func ignored[T any](at place, field *T, word, why string) {
	if present(field) {
		at.warnf("%s is ignored: %s", word, why)
	}
}

// blocks refuses, and takes out of a list, nulls and the blocks past its limit.
func blocks[T any](at place, list *[]*T, word string, limit int) []*T {
	if len(*list) > limit {
		at.refusef("there are %d %s blocks; the limit is %d", len(*list), word, limit)
		*list = (*list)[:1] // with none, the block around it would be blamed for that too
	}
	if slices.Contains(*list, nil) {
		at.refusef("one %s block is null", word)
		*list = slices.DeleteFunc(*list, func(block *T) bool { return block == nil })
	}
	if len(*list) == 0 {
		*list = nil
	}
	return *list
}

// orDefault returns p, unless it is nil or points to zero.
func orDefault[T comparable](p *T, value T) *T {
	var zero T
	if p == nil || *p == zero {
		return new(value)
	}
	return p
}
