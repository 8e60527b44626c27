package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/httperr"
	"drover/internal/wire/rest"
)

var policiesCrumb = link{"Policies", "/ui/access/policies"}

func loadPolicies(v *visit) (accessList[api.ACLPolicyListStub], error) {
	return listAccess[api.ACLPolicyListStub](v, "Policies", at("/v1/acl/policies?prefix=%s", ownedBy(subtreeParam(v))))
}

// ownedBy is how the names of what a namespace owns begin. For the cluster it is empty.
func ownedBy(namespace string) string { return strings.TrimPrefix(namespace+"/", "/") }

type policyPage struct {
	api.ACLPolicy
	Owner        string
	New, MayEdit bool
}

func loadPolicy(v *visit) (p policyPage, err error) {
	if err := v.get(at("/v1/acl/policy/%s", v.r.PathValue("name")), &p.ACLPolicy); err != nil {
		return p, err
	}
	v.titled(p.Name, policiesCrumb)
	p.Owner = parentOf(p.Name)
	held, err := v.rightsIn(p.Owner, "")
	p.MayEdit = held.Any("manage-policies", "operator:manage-acls")
	return p, err
}

func loadNewPolicy(v *visit) (p policyPage, err error) {
	v.titled("New policy", policiesCrumb)
	owner := cmp.Or(subtreeParam(v), v.scope())
	p.New, p.MayEdit, p.Name = true, true, ownedBy(owner)
	p.Rules = fmt.Sprintf("namespace %q {\n  policy = \"read\"\n}\n", cmp.Or(owner, "default"))
	return p, nil
}

func savePolicy(v *visit) (done, error) {
	// The stored policy may have an attachment to tasks, for which the form has no fields.
	policy := api.ACLPolicy{Name: v.param("name")}
	address := at("/v1/acl/policy/%s", policy.Name)
	err := v.get(address, &policy)
	switch isNew := v.r.Form.Has("new"); {
	case isNew && err == nil:
		return done{}, httperr.Errorf(http.StatusConflict, "A policy named %s exists already. Choose another name, or edit that one.", policy.Name)
	case !isNew && err != nil:
		return done{}, err
	case !isNew && v.param("version") != strconv.FormatUint(policy.ModifyIndex, 10):
		return done{}, httperr.Errorf(http.StatusConflict, "Someone has changed this policy since you opened it. Copy your rules, and reload the page.")
	case optional(err) != nil: // the write will say what is denied
		return done{}, err
	}
	policy.Description, policy.Rules = v.param("description"), v.text("rules")
	var saved rest.PolicyResponse
	err = v.put(address, policy, &saved)
	message := append([]string{fmt.Sprintf("Saved policy %s.", policy.Name)}, saved.Warnings...)
	return done{policyURL(policy.Name), strings.Join(message, "\nWarning: ")}, err
}

func deletePolicy(v *visit) (done, error) {
	name := v.param("name")
	return done{policiesCrumb.URL, fmt.Sprintf("Deleted policy %s.", name)}, v.delete(at("/v1/acl/policy/%s", name))
}

func policyURL(name string) string {
	return strings.ReplaceAll(at("/ui/access/policy/%s", name), "%2F", "/")
}
