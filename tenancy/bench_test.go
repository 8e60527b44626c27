package tenancy

import (
	"fmt"
	"testing"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// BenchmarkPermissionCheck goes from a token's secret to the verdict, among 10,000
// namespaces 8 deep and 100,000 tokens. Each token has a policy and a role.
func BenchmarkPermissionCheck(b *testing.B) {
	const teams, tokens = 10_000 / namespace.MaxDepth, 100_000
	store, index := state.New(), uint64(firstIndex)
	admin := func() Request { return Request{State: store.Publish().After, Caller: acl.Unchecked(store.Snapshot())} }
	commit := func(command state.Command, err error) {
		if index++; err == nil {
			err = store.Apply(index, state.Encode(command))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	leaves := make([]model.NamespaceID, teams)
	for team := range teams {
		top := fmt.Sprint("team-", team)
		leaf := top
		commit(admin().PutNamespace(leaf, setting(namespace.Limits{})))
		for depth := range namespace.MaxDepth - 1 {
			leaf += fmt.Sprint("/level-", depth)
			commit(admin().PutNamespace(leaf, setting(namespace.Limits{})))
		}
		commit(admin().writePolicy(top+"/dev", fmt.Sprintf(`namespace %q { policy = "write" }`, leaf)))
		commit(admin().writePolicy(top+"/read", fmt.Sprintf(`namespace %q { policy = "read" }`, top)))
		commit(admin().PutRole(RoleSpec{Name: top + "/staff", Policies: []string{top + "/read"}}))
		leaves[team] = store.Snapshot().NamespaceNamed(leaf).ID
	}
	secrets, r := make([]string, tokens), admin()
	for n := range tokens {
		top := fmt.Sprint("team-", n%teams)
		command, secret, err := r.CreateToken(TokenSpec{Scope: top, Policies: []string{top + "/dev"}, RoleNames: []string{top + "/staff"}})
		commit(command, err)
		secrets[n] = secret
	}
	s := store.Publish().After
	for _, inUse := range []int{1, 100, tokens} { // the last finds little in the processor's caches
		b.Run(fmt.Sprint("tokens-in-use=", inUse), func(b *testing.B) {
			b.ReportAllocs()
			for n := 0; b.Loop(); n = (n + 1) % inUse {
				if !acl.NewCaller(s, s.Token(secrets[n]), 0).CanIn(leaves[n%teams], acl.SubmitJob) {
					b.Fatal("denied")
				}
			}
		})
	}
}
