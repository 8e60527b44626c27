package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

// startWithACLs returns the holder of a new cluster's management token.
func startWithACLs(t testing.TB, config Config, namespaces ...string) *agent {
	config.ACL = true
	root := start(t, config)
	root.token = root.bootstrap()
	for _, name := range namespaces {
		root.ok("PUT /v1/namespace/"+name+"?parents", nil)
	}
	return root
}

func (a *agent) as(secret string) *agent {
	other := *a
	other.token = secret
	return &other
}

// rule is a namespace block that gives a policy, such as "read", or else capabilities.
func rule(namespace string, gives ...string) string {
	if strings.Contains(gives[0], "-") {
		return fmt.Sprintf("namespace %q { capabilities = [\"%s\"] }\n", namespace, strings.Join(gives, `", "`))
	}
	return fmt.Sprintf("namespace %q { policy = %q }\n", namespace, gives[0])
}

func (a *agent) putPolicy(name, rules string) {
	a.t.Helper()
	a.ok("PUT /v1/acl/policy/"+name, api.ACLPolicy{Rules: rules})
}

func tokenFor(scope string, policies ...string) rest.ACLToken {
	return rest.ACLToken{ACLToken: api.ACLToken{Type: "client", Policies: policies}, Scope: scope}
}

func (a *agent) issue(token rest.ACLToken) rest.ACLToken {
	a.t.Helper()
	return parse[rest.ACLToken](a.ok("PUT /v1/acl/token", token))
}

// holding writes a policy, and returns the holder of a new token for it.
func (a *agent) holding(scope, policy, rules string) *agent {
	a.t.Helper()
	a.putPolicy(policy, rules)
	return a.as(a.issue(tokenFor(scope, policy)).SecretID)
}

// delegate returns the admin of a subtree.
func (a *agent) delegate(namespace string) *agent {
	a.t.Helper()
	return a.holding(namespace, namespace+"/admin", rule(namespace, "admin"))
}

func (a *agent) accessor() string {
	return parse[rest.ACLToken](a.get("/v1/acl/token/self")).AccessorID
}

func submit(j *api.Job) api.JobRegisterRequest { return api.JobRegisterRequest{Job: j} }

// column returns one field of each item of a list.
func column(r answer, field string) []string {
	r.t.Helper()
	values := []string{}
	for _, item := range parse[[]map[string]any](r) {
		values = append(values, fmt.Sprint(item[field]))
	}
	return values
}
