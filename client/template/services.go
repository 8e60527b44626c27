package template

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// registration is an instance as the API shows it.
type registration struct {
	ID, ServiceName, Datacenter   string
	NodeID, NodeName, NodeAddress string
	JobID, AllocID, Address       string
	Port                          int
	Tags                          []string
	Meta                          map[string]string
	Passing                       bool
}

// instance has the fields that templates expect of both nomadService and service.
type instance struct {
	ID, Name, Datacenter      string
	Node, NodeID, NodeAddress string
	JobID, AllocID, Address   string
	Port                      int
	Tags                      []string
	ServiceMeta               map[string]string
	Status                    string // passing or critical
}

// summary is a service's name, and the tags of all its instances.
type summary struct {
	Name string
	Tags []string
}

// serviceQuery matches [TAG.]NAME[@WHERE][|STATUS,...].
var serviceQuery = regexp.MustCompile(`^(?:([^@|]+)\.)?([^.@|~?/\s]+)(?:@([\w.-]+))?(?:\|([a-z, ]+))?$`)

// instances returns those that a query asks for, and what follows its @.
func (e *execution) instances(text string, params func(where string) url.Values) (all []instance, where string, err error) {
	parts := serviceQuery.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return nil, "", fmt.Errorf("%.64q is not of the form [TAG.]NAME[@WHERE][|STATUS]", text)
	}
	tag, name, where := parts[1], parts[2], parts[3]
	statuses, err := parseStatuses(cmp.Or(parts[4], "passing"))
	if err != nil {
		return nil, "", err
	}
	values := params(where)
	if tag != "" {
		values.Set("tag", tag)
	}
	if statuses["critical"] {
		values.Set("passing", "false")
	}
	all = []instance{}
	for _, r := range query[[]registration](e, "service "+text, "/v1/service/"+name, values) {
		in := instance{
			ID: r.ID, Name: r.ServiceName, Datacenter: r.Datacenter, Node: r.NodeName, NodeID: r.NodeID, NodeAddress: r.NodeAddress,
			JobID: r.JobID, AllocID: r.AllocID, Address: r.Address, Port: r.Port, Tags: slices.Sorted(slices.Values(r.Tags)),
			ServiceMeta: r.Meta, Status: "critical",
		}
		if r.Passing {
			in.Status = "passing"
		}
		if statuses[in.Status] {
			all = append(all, in)
		}
	}
	return all, where, nil
}

// parseStatuses reads a list of Consul's. The catalogue knows only passing and not, so warning adds nothing.
func parseStatuses(list string) (map[string]bool, error) {
	statuses := map[string]bool{}
	for status := range strings.SplitSeq(list, ",") {
		switch status = strings.TrimSpace(status); status {
		case "any":
			statuses["passing"], statuses["critical"] = true, true
		case "passing", "warning", "critical":
			statuses[status] = true
		default:
			return nil, fmt.Errorf("%q is not a status: use any, passing, warning or critical", status)
		}
	}
	return statuses, nil
}

// nomadService takes a query, or a count, a key and a query. After @ comes a region.
func (e *execution) nomadService(args ...any) ([]instance, error) {
	if len(args) != 1 && len(args) != 3 {
		return nil, errors.New("want a name, or a count, a key and a name")
	}
	all, _, err := e.instances(fmt.Sprint(args[len(args)-1]), func(region string) url.Values {
		params := scope(e.task.Namespace, region)
		if len(args) == 3 {
			params.Set("choose", fmt.Sprintf("%v|%v", args[0], args[1]))
		}
		return params
	})
	for i := range all {
		all[i].Node = all[i].NodeID
	}
	return all, err
}

// service takes a query and perhaps its statuses. After @ comes a datacenter.
func (e *execution) service(text string, statuses ...string) ([]instance, error) {
	if len(statuses) > 0 {
		text += "|" + strings.Join(statuses, ",")
	}
	all, datacenter, err := e.instances(text, func(string) url.Values { return scope(e.task.Namespace, "") })
	slices.SortStableFunc(all, func(a, b instance) int { return cmp.Compare(a.Node, b.Node) })
	return slices.DeleteFunc(all, func(in instance) bool { return datacenter != "" && in.Datacenter != datacenter }), err
}

func (e *execution) services() []summary {
	type namespace struct {
		Services []struct {
			ServiceName string
			Tags        []string
		}
	}
	params := scope(e.task.Namespace, "")
	params.Set("passing", "false")
	all := []summary{}
	for _, ns := range query[[]namespace](e, "the list of services", "/v1/services", params) {
		for _, s := range ns.Services {
			all = append(all, summary{s.ServiceName, s.Tags})
		}
	}
	return all
}

func byTag(list any) (map[string][]any, error) {
	groups := map[string][]any{}
	for _, element := range elements(list) {
		var tags []string
		switch e := element.(type) {
		case instance:
			tags = e.Tags
		case summary:
			tags = e.Tags
		default:
			return nil, errors.New("want a list of services")
		}
		for _, tag := range tags {
			groups[tag] = append(groups[tag], element)
		}
	}
	return groups, nil
}

// byMeta groups instances by their values for keys, joined with _. KEY|int pads a number so that it sorts.
func byMeta(keys string, list []instance) map[string][]instance {
	groups := map[string][]instance{}
	const maxKeys = 16
	for _, in := range list {
		var parts []string
		for _, key := range strings.SplitN(keys, ",", maxKeys) {
			key, numeric := strings.CutSuffix(key, "|int")
			if numeric {
				parts = append(parts, fmt.Sprintf("%05s", in.ServiceMeta[key]))
			} else {
				parts = append(parts, cmp.Or(in.ServiceMeta[key], "_no_"+key+"_"))
			}
		}
		name := strings.Join(parts, "_")
		groups[name] = append(groups[name], in)
	}
	return groups
}
