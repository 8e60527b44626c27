package scheduler

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// options are a command's key=value words. A key may repeat.
type options map[string][]string

var words = regexp.MustCompile(`(?:[^\s"]|"[^"]*")+`)

func parseLine(line string) (args []string, opts options) {
	opts = options{}
	for _, word := range words.FindAllString(line, -1) {
		if key, value, ok := strings.Cut(word, "="); ok {
			opts[key] = append(opts[key], strings.Trim(value, `"`))
		} else {
			args = append(args, word)
		}
	}
	return args, opts
}

func (o options) text(key, fallback string) string {
	if values := o[key]; len(values) > 0 {
		return values[0]
	}
	return fallback
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (o options) number(key string, fallback int) int {
	return must(strconv.Atoi(o.text(key, strconv.Itoa(fallback))))
}

func (o options) duration(key, fallback string) time.Duration {
	return must(time.ParseDuration(o.text(key, fallback)))
}

func (o options) resources(fallback int) model.Resources {
	amount := func(key string) int64 { return int64(o.number(key, fallback)) }
	return model.Resources{CPU: amount("cpu"), MemoryMB: amount("memory"), DiskMB: amount("disk")}
}

func jobKey(name string) model.JobKey {
	return model.JobKey{Namespace: model.DefaultNamespace, ID: name}
}

func describeNode(opts options) *model.NodeInfo {
	info := newNodeInfo()
	info.Datacenter, info.Total = opts.text("dc", "dc1"), opts.resources(4000)
	info.Reserved.CPU = int64(opts.number("reserved_cpu", 0))
	if port := uint16(opts.number("reserved_port", 0)); port != 0 {
		info.ReservedPorts = []model.PortRange{{First: port, Last: port}}
	}
	for key, values := range opts {
		if name, ok := strings.CutPrefix(key, "meta."); ok {
			info.Meta[name] = values[0]
		}
	}
	describeOffers(info, opts)
	return info
}

func parseConstraint(text string) model.Constraint {
	parts := append(strings.SplitN(text, " ", 3), "")
	return model.Constraint{Left: "${" + parts[0] + "}", Operator: parts[1], Right: parts[2]}
}

// limit sets the limits of the default namespace, which holds the jobs.
func (w *world) limit(opts options) {
	ns := namespace.Default()
	ns.Limits.Pools.Denied = opts["deny_pools"]
	ns.Limits.Drivers = namespace.Choice{Only: opts["drivers"] != nil, Allowed: opts["drivers"]}
	w.must(&state.PutNamespace{Namespace: *ns})
}

// job builds a job with the groups named in groups=, all alike.
func (w *world) job(name string, opts options) *model.Job {
	job := &model.Job{
		JobKey: model.JobKey{Namespace: w.snap().NamespaceNamed(opts.text("ns", "default")).ID, ID: name}, Gang: opts["gang"] != nil,
		Type: model.JobType(opts.text("type", "service")), Priority: opts.number("priority", 50),
		Pool: w.snap().PoolNamed(opts.text("pool", "default")).ID, Datacenters: strings.Split(opts.text("dc", "*"), ","),
		Source: fmt.Append(nil, opts),
	}
	if opts["parameterized"] != nil {
		job.Parameterized = new(model.Parameterized)
	}
	for name := range strings.SplitSeq(opts.text("groups", "g"), ",") {
		job.Groups = append(job.Groups, describeGroup(name, job.Type, opts))
	}
	return job
}

func describeGroup(name string, jobType model.JobType, opts options) *model.Group {
	g := &model.Group{
		Name: name, Count: opts.number("count", 1), Resources: opts.resources(100),
		Tasks: []*model.Task{{Name: "t", Driver: opts.text("driver", model.RawExecDriver)}},
		Reschedule: model.Reschedule{
			Unlimited: opts["attempts"] == nil, Attempts: opts.number("attempts", 0), Interval: opts.duration("interval", "1h"),
			Delay: opts.duration("delay", "10s"), MaxDelay: opts.duration("max_delay", "1m"), Function: model.DelayFunction(opts.text("backoff", "constant")),
		},
		Disconnect: model.Disconnect{
			LostAfter: opts.duration("lost_after", "0s"), StopAfter: opts.duration("stop_after", "0s"),
			NoReplace: opts.number("replace", 1) == 0, Keep: model.Keep(opts.text("keep", "")),
		},
	}
	g.Disk = model.Disk{Sticky: opts["ephemeral"] != nil, Migrate: opts.text("ephemeral", "") == "migrate"}
	if !jobType.Finishes() {
		g.Update = model.Rollout{MaxParallel: opts.number("max_parallel", 0), MinHealthyTime: 10 * time.Second, HealthyDeadline: time.Minute}
		g.Update.ProgressDeadline, g.Update.HealthCheck = opts.duration("progress", "10m"), model.HealthCheck(opts.text("health", ""))
		g.Update.Canary, g.Update.AutoPromote, g.Update.AutoRevert = opts.number("canary", 0), opts["auto_promote"] != nil, opts["auto_revert"] != nil
		g.Migrate = model.Rollout{MaxParallel: opts.number("migrate", 1), MinHealthyTime: 10 * time.Second, HealthyDeadline: time.Minute}
	}
	for _, port := range opts["port"] { // 0 is a dynamic one
		g.Ports = append(g.Ports, model.Port{Label: "p", Static: uint16(must(strconv.Atoi(port)))})
	}
	for _, text := range opts["constraint"] {
		g.Constraints = append(g.Constraints, parseConstraint(text))
	}
	for _, text := range opts["affinity"] { // WEIGHT CONSTRAINT
		weight, rest, _ := strings.Cut(text, " ")
		g.Affinities = append(g.Affinities, model.Affinity{Constraint: parseConstraint(rest), Weight: must(strconv.Atoi(weight))})
	}
	for _, text := range opts["spread"] { // ATTRIBUTE VALUE:PERCENT...
		parts := strings.Fields(text)
		spread := model.Spread{Attribute: "${" + parts[0] + "}", Weight: 50}
		for _, target := range parts[1:] {
			value, percent, _ := strings.Cut(target, ":")
			spread.Targets = append(spread.Targets, model.SpreadTarget{Value: value, Percent: must(strconv.Atoi(percent))})
		}
		g.Spreads = append(g.Spreads, spread)
	}
	for _, text := range opts["distinct"] { // ATTRIBUTE LIMIT [job]
		parts := strings.Fields(text)
		g.Distinct = append(g.Distinct, model.Distinct{Attribute: "${" + parts[0] + "}", Limit: must(strconv.Atoi(parts[1])), WholeJob: len(parts) > 2})
	}
	describeNeeds(g, opts)
	g.Digest = fmt.Sprint(opts["image"], g.Resources, g.Ports)
	return g
}
