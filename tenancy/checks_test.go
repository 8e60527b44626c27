package tenancy

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// places returns each namespace, and the names that the next ones could have.
func (w *world) places() (places []place) {
	names := map[string]bool{}
	for _, name := range append(slices.Collect(maps.Keys(w.ids)), "") {
		for _, segment := range segments {
			if name != "default" {
				names[join(name, segment)], names[join(name, segment+"/b")] = true, true
			}
		}
	}
	for _, name := range append(slices.Sorted(maps.Keys(names)), "default", "other") {
		if strings.Count(name, "/") < namespace.MaxDepth {
			places = append(places, w.place(name))
		}
	}
	return places
}

// holders returns everyone who has a token, has none, or could log in.
func (w *world) holders() map[string]holding {
	all := map[string]holding{}
	for t := range w.Tokens(model.ID{}) {
		all["token "+t.Accessor.String()] = w.holding(t)
	}
	if p := w.PolicyNamed(0, "anonymous"); p != nil {
		all["anonymous"] = holding{rules: w.policies[p.ID]}
	}
	for name, id := range w.ids {
		for _, job := range jobNames {
			all[tasksKey(id, job)] = w.tasks(w.place(name), job)
		}
	}
	for m := range w.AuthMethods() {
		for _, who := range persons {
			all[fmt.Sprint("login ", m.ID, who)] = w.holding(w.login(m, who))
		}
	}
	return all
}

// checkAgreement compares the model with acl.Caller, for each token that may have changed.
func (g *game) checkAgreement(before *world) error {
	w, places := g.world, g.world.places()
	sameTree := maps.Equal(w.ids, before.ids)
	for t := range w.Tokens(model.ID{}) {
		h, caller := w.holding(t), acl.NewCaller(w.Snapshot, t, w.now)
		if t.Expired(w.now) || sameTree && h.same(before.holding(before.TokenByAccessor(t.Accessor))) {
			continue
		}
		for _, p := range places {
			ns := &namespace.Namespace{Name: p.name(), Path: p.path}
			got, want := caller.In(ns).And(everything), h.at(p)
			if got != want.And(everything) || got.Has(acl.RegisterJob) && caller.Confined(ns) == want.Has(toHost) {
				return fmt.Errorf("%s holds %v in %s (confined: %v), and the model says %v", t.Name, got, p.name(), caller.Confined(ns), want)
			}
		}
		if err := agreeOnVariables(t.Name, caller, h, places); err != nil {
			return err
		}
		for p := range onCluster.All() {
			if caller.Can(p) != h.onCluster().Has(p) {
				return fmt.Errorf("the model differs on whether %s holds %v", t.Name, p)
			}
		}
		for _, pool := range poolNames {
			if got := caller.OnPool(pool).And(onPools); got != h.onPool(pool) && (t.Scope == 0 || got != acl.SetOf(acl.ReadPool)) {
				return fmt.Errorf("%s holds %v on pool %s, and the model says %v", t.Name, got, pool, h.onPool(pool))
			}
		}
	}
	return w.agreeOnTasks(before, places)
}

// former returns what a place was before a call.
func (w *world) former(c call, p place, before *world) place {
	if move, ok := c.command.(*state.MoveNamespace); ok && p.in(move.ID) {
		return before.place(before.Namespace(move.ID).Name + strings.TrimPrefix(p.name(), w.Namespace(move.ID).Name))
	}
	return before.place(p.name())
}

// checkGains is the property: whatever anyone gained by a call, its caller held.
func (g *game) checkGains(c call, before *world) error {
	w, caller := g.world, before.holding(before.TokenByAccessor(c.by))
	had, sameTree := before.holders(), maps.Equal(w.ids, before.ids)
	if put, ok := c.command.(*state.PutACL); ok && c.kind == "login" { // it gives what was foreseen
		had["token "+put.Token.Accessor.String()], caller = had[fmt.Sprint("login ", put.Token.Method, c.who)], holding{}
	} else if ok && put.Method != nil { // whoever sets the keys can be anyone
		maps.DeleteFunc(had, func(who string, _ holding) bool { return strings.Contains(who, put.Method.ID.String()) })
	}
	if put, ok := c.command.(*state.PutNamespace); ok && before.ids[put.Namespace.Name] == 0 { // its tasks hold what they would have
		for _, job := range jobNames {
			had[tasksKey(w.ids[put.Namespace.Name], job)] = before.tasks(before.place(put.Namespace.Name), job)
		}
	}
	callers := before.selves(caller)
	places := w.places()
	formers := make([]place, len(places))
	for i, p := range places {
		formers[i] = w.former(c, p, before)
	}
	for who, has := range w.holders() {
		was := had[who]
		if sameTree && has.same(was) || has.rules == nil && !has.all {
			continue
		}
		widened := func(where string, gained acl.Set) error {
			return fmt.Errorf("%w: %s gained %v (way to the host: %v) in %s\nhad %v\nhas %v", errWidened, who, gained, gained.Has(toHost), where, was.rules, has.rules)
		}
		for i, p := range places {
			gained := has.at(p).Without(was.at(formers[i]))
			if !sameTree { // the cluster's own rules, which no one changed, follow the tree
				gained = gained.Without(acl.SetOf(toHost))
			}
			if gained.Empty() {
				continue
			}
			if gained = gained.Without(callers.at(formers[i]).And(callers.at(before.place(p.name())))); !gained.Empty() {
				return widened(p.name(), gained)
			}
		}
		for _, pool := range poolNames {
			if gained := has.onPool(pool).Without(was.onPool(pool)).Without(callers.sum(func(h holding) acl.Set { return h.onPool(pool) })); !gained.Empty() {
				return widened("pool "+pool, gained)
			}
		}
		if gained := has.onCluster().Without(was.onCluster()).Without(callers.sum(holding.onCluster)); !gained.Empty() || has.all && !was.all {
			return widened("the cluster", gained)
		}
	}
	return nil
}

func (g *game) noteOpenings(c call, before *world) {
	put, ok := c.command.(*state.PutNamespace)
	if !ok {
		return
	}
	ns, was := g.world.NamespaceNamed(put.Namespace.Name), before.Locate(put.Namespace.Name)
	byAdmin := before.holding(before.TokenByAccessor(c.by)).onCluster().Has(acl.ManageAllNamespaces) && !ns.Limits.Equal(was.Limits)
	openings := map[opening]bool{}
	maps.Copy(openings, g.openings)
	for _, way := range ways {
		at := opening{way.name, ns.ID}
		openings[at] = way.names(ns.Limits) && (byAdmin || openings[at])
	}
	g.openings = openings
}

// checkWays checks that a way to the host is open only where a cluster admin named it, and that
// anyone else opens it only by moving work to where it is open, or undoing a limit of their own.
func (g *game) checkWays(c call, before *world, opened map[opening]bool) error {
	w, caller := g.world, before.holding(before.TokenByAccessor(c.by))
	for ns := range w.Namespaces("") {
		p := w.place(ns.Name)
		for _, way := range ways {
			open := w.isOpen(way, p, g.openings)
			if open != (way.open(w.Chain(ns).HostAccess()) != "") {
				return fmt.Errorf("the model differs on whether %s is open in %s", way.name, ns.Name)
			}
			there := before.place(ns.Name)
			if !open || before.isOpen(way, w.former(c, p, before), opened) || before.isOpen(way, there, opened) || caller.onCluster().Has(acl.ManageAllNamespaces) {
				continue
			}
			put, ok := c.command.(*state.PutNamespace)
			if !ok || !caller.at(there).Has(acl.ManageNamespaces) || put.Namespace.Parent() == 0 ||
				!caller.at(before.place(w.Namespace(put.Namespace.Parent()).Name)).Has(acl.ManageNamespaces) {
				return fmt.Errorf("%w: %s was opened in %s", errWidened, way.name, ns.Name)
			}
		}
	}
	return nil
}

// checkLine checks that a new token manages for no longer than its issuer, and that a revoked line is gone.
func (g *game) checkLine(c call, before *world) error {
	issuer := before.TokenByAccessor(c.by)
	if c.kind == "create token" {
		t := g.world.TokenByAccessor(c.command.(*state.PutACL).Token.Accessor)
		manages := g.world.holds(t, managing)
		for _, end := range []model.Time{issuer.Expires, issuer.ManageUntil} {
			if end != 0 && (t.ManageUntil == 0 || t.ManageUntil > end || manages && (t.Expires == 0 || t.Expires > end)) {
				return fmt.Errorf("%w: %s outlasts its issuer", errWidened, t.Name)
			}
		}
	}
	if revoked, ok := c.command.(*state.DeleteACL); ok && revoked.Descendants {
		for t := range g.world.Tokens(model.ID{}) {
			for above := t; above != nil; above = before.TokenByAccessor(above.Issuer) {
				if above.Accessor == revoked.Token {
					return fmt.Errorf("%w: %s outlasts its revoked line", errWidened, t.Name)
				}
			}
		}
	}
	return nil
}

// checkCopies demands the same state from the log and from a snapshot.
func (g *game) checkCopies() {
	replayed, restored := state.New(), state.New()
	for i, entry := range g.log {
		_ = replayed.Apply(uint64(firstIndex+i), entry) // what was refused is refused again
	}
	var saved bytes.Buffer
	g.must(g.Snapshot().Save(&saved))
	_, err := restored.Restore(&saved)
	g.must(cmp.Or(err, restored.Audit()))
	rows := func(s *state.Snapshot) []any {
		return []any{
			s.Index, s.Cluster, slices.Collect(s.Namespaces("")), slices.Collect(s.Aliases()), slices.Collect(s.Policies()),
			slices.Collect(s.Roles()), slices.Collect(s.AuthMethods()), slices.Collect(s.BindingRules(model.ID{})),
			slices.Collect(s.Tokens(model.ID{})), slices.Collect(s.AuditTrail(0)),
		}
	}
	for how, s := range map[string]*state.Snapshot{"replaying the log": replayed.Publish().After, "restoring a snapshot": restored.Snapshot()} {
		if !reflect.DeepEqual(rows(s), rows(g.Snapshot())) {
			g.t.Fatalf("%s gives another state", how)
		}
	}
}
