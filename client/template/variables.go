package template

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// variable is one as the API shows it.
type variable struct {
	varMeta
	Items map[string]string
}

type varMeta struct {
	Namespace, Path          string
	CreateIndex, ModifyIndex uint64
	CreateTime, ModifyTime   nanos
}

func (m varMeta) String() string { return m.Path }

type nanos int64

func (n nanos) Time() time.Time { return time.Unix(0, int64(n)).UTC() }

func (n nanos) String() string { return n.Time().String() }

// varItems is what nomadVar returns.
type varItems map[string]varItem

type varItem struct {
	Key, Value string
	parent     *variable
}

func (i varItem) String() string { return i.Value }

func (i varItem) MarshalText() ([]byte, error) { return []byte(i.Value), nil }

func (v varItems) Keys() []string { return slices.Sorted(maps.Keys(v)) }

func (v varItems) Values() (values []string) {
	for _, key := range v.Keys() {
		values = append(values, v[key].Value)
	}
	return values
}

type varTuple struct{ K, V string }

func (v varItems) Tuples() (tuples []varTuple) {
	for _, key := range v.Keys() {
		tuples = append(tuples, varTuple{key, v[key].Value})
	}
	return tuples
}

func (v varItems) ItemsMap() object {
	values := object{}
	for key, item := range v {
		values[key] = item.Value
	}
	return values
}

func (v varItems) Parent() variable {
	for _, item := range v {
		return *item.parent
	}
	return variable{}
}

func (v varItems) Metadata() varMeta { return v.Parent().varMeta }

// locate reads PATH[@NAMESPACE[.REGION]].
func (e *execution) locate(text string) (string, url.Values) {
	path, where, _ := strings.Cut(strings.TrimSpace(text), "@")
	namespace, region, _ := strings.Cut(where, ".")
	return strings.TrimPrefix(path, "/"), scope(cmp.Or(namespace, e.task.Namespace), region)
}

func scope(namespace, region string) url.Values {
	params := url.Values{"namespace": {namespace}}
	if region != "" {
		params.Set("region", region)
	}
	return params
}

func (e *execution) variable(text string) (found *variable, label string) {
	path, params := e.locate(text)
	label = "variable " + text
	found = query[*variable](e, label, "/v1/var/"+path, params)
	if found != nil {
		e.secrets[found] = true
	}
	return found, label
}

func (e *execution) nomadVar(text string) varItems {
	found, label := e.variable(text)
	if found == nil {
		e.lack(label, "does not exist")
		return nil
	}
	items := make(varItems, len(found.Items))
	for key, value := range found.Items {
		items[key] = varItem{key, value, found}
	}
	return items
}

func (e *execution) nomadVarExists(text string) bool {
	found, _ := e.variable(text)
	return found != nil
}

func (e *execution) nomadVarList(prefix ...string) []varMeta {
	text := strings.Join(prefix, "")
	path, params := e.locate(text)
	params.Set("prefix", path)
	return query[[]varMeta](e, listLabel(text), "/v1/vars", params)
}

func (e *execution) nomadVarListSafe(prefix ...string) []varMeta {
	list := e.nomadVarList(prefix...)
	if len(list) == 0 {
		e.lack(listLabel(strings.Join(prefix, "")), "there are none")
	}
	return list
}

func listLabel(prefix string) string { return "variables under " + cmp.Or(prefix, "/") }
