package tenancy

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

var (
	seeds     = flag.Int("seeds", 60, "how many random histories to play")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first")
)

const callsPerGame = 120

var errWidened = errors.New("rights were widened")

func TestNoSequenceOfCallsWidensRights(t *testing.T) {
	asked, allowed := map[string]int{}, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		g := newGame(t, seed, asked, allowed)
		if err := g.play(); err != nil {
			t.Fatalf("%s\nseed %d: %v", strings.Join(g.story, "\n"), seed, err)
		}
		g.checkCopies()
	}
	// Refusing everything would pass, and so would never racing.
	for _, kind := range slices.Sorted(maps.Keys(asked)) {
		t.Logf("%-16s %5d of %5d", kind, allowed[kind], asked[kind])
		if *seeds >= 50 && allowed[kind]*10 < asked[kind] {
			t.Errorf("only %d of %d calls succeeded: %s", allowed[kind], asked[kind], kind)
		}
	}
	if *seeds >= 50 && (allowed["all"]*3 < asked["all"] || allowed["raced"] == asked["raced"]) {
		t.Error("too few calls succeeded, or none was stale")
	}
}

func TestRightsWidenWithoutTheGrantCheck(t *testing.T) {
	checkGrant = func(*acl.Caller, acl.Grant) error { return nil }
	defer func() { checkGrant = (*acl.Caller).CheckGrant }()
	const games = 20
	caught := 0
	for seed := range games {
		if err := newGame(t, seed, map[string]int{}, map[string]int{}).play(); errors.Is(err, errWidened) {
			caught++
		}
	}
	if caught < games/2 {
		t.Errorf("the property failed in only %d of %d histories", caught, games)
	}
}

// game is one random history.
type game struct {
	*cluster
	rand     *rand.Rand
	world    *world
	openings map[opening]bool
	story    []string
	central  bool // its delegates have no scope, and mostly write the cluster's objects

	asked, allowed map[string]int // delegates' calls, by kind
}

func newGame(t *testing.T, seed int, asked, allowed map[string]int) *game {
	source := rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)})
	uuid.SetRand(source) // IDs order the tables
	t.Cleanup(func() { uuid.SetRand(nil) })
	g := &game{cluster: newCluster(t, "a", "b", "a/a", "a/b", "a/a/b"), rand: rand.New(source), asked: asked, allowed: allowed}
	g.world, g.central = newWorld(g.Snapshot(), g.now, nil), seed%2 == 1
	return g
}

func (g *game) player(by model.ID) *player {
	return &player{game: g, Request: g.as(by), held: g.world.holding(g.world.TokenByAccessor(by)), call: call{by: by}}
}

// randomCall makes a call as the token that who picks for the permission that it needs.
func (g *game) randomCall(who func(acl.Permission) model.ID) call {
	for {
		if play := pick(g, plays); g.rand.IntN(7) < play.weight {
			p := g.player(who(play.needs))
			p.call.kind = play.kind
			if play.play(p); !p.idle {
				return p.call
			}
		}
	}
}

// handOver has the management token make a delegate: a lead, or a holder of some of the cluster's powers.
func (g *game) handOver(n int) error {
	p, home := g.player(g.root), pick(g, []string{"a", "a", "a/a", "b"})
	main := pick(g, slices.Concat(namespaceRules[:2], namespaceRules[:2], namespaceRules[6:]))
	main.block, main.pattern = "namespace", home
	owner, scope := pick(g, []string{home, home, ""}), pick(g, []string{home, ""})
	if g.central {
		scope = ""
	}
	if owner == "" && g.oneIn(3) {
		main.pattern = "*"
	}
	rules, name := []rule{main}, join(owner, fmt.Sprint("d", n))
	if g.oneIn(2) {
		rules = append(rules, p.someRules(owner)...)
	}
	p.writeRules(name, rules...)
	err, spec := g.settle(p.call), TokenSpec{Name: name, Scope: scope, Policies: []string{name}, TTL: pick(g, []time.Duration{0, 30 * time.Hour})}
	if g.central || scope == "" && g.oneIn(2) {
		p = g.player(g.root)
		p.writeRules(fmt.Sprint("power", n), pick(g, []rule{clusterRules[0], clusterRules[1], clusterRules[1], clusterRules[2]}))
		err, spec.Policies = cmp.Or(err, g.settle(p.call)), append(spec.Policies, fmt.Sprint("power", n))
	}
	return cmp.Or(err, g.rootIssues(spec))
}

func (g *game) rootIssues(spec TokenSpec) error {
	p := g.player(g.root)
	command, _, err := p.CreateToken(spec)
	p.say(spec).ask(command, err)
	return g.settle(p.call)
}

// bystander makes a token with wide rights, which the policies that delegates go on to write may hold back.
func (g *game) bystander() error {
	p := g.player(g.root)
	wide := func(r rule, block, pattern string) rule {
		r.block, r.pattern = block, pattern
		return r
	}
	p.writeRules("wide", wide(namespaceRules[2], "namespace", pick(g, []string{"*", "*/*", "a/*"})), wide(poolRules[1], "node_pool", "*"), clusterRules[5])
	return cmp.Or(g.settle(p.call), g.rootIssues(TokenSpec{Name: "bystander", Policies: append([]string{"wide"}, objectNames...)}))
}

// holds reports whether a token has one of the permissions in some namespace.
func (w *world) holds(t *acl.Token, wanted acl.Set) bool {
	h := w.holding(t)
	for name := range w.ids {
		if !h.at(w.place(name)).And(wanted).Empty() {
			return true
		}
	}
	return false
}

// delegate picks a token, mostly one that holds p, or else the management token.
func (g *game) delegate(p acl.Permission) model.ID {
	var all []model.ID
	for t := range g.world.Tokens(model.ID{}) {
		if !t.Management && !t.Expired(g.now) && (g.oneIn(30) || g.world.holds(t, acl.SetOf(p))) {
			all = append(all, t.Accessor)
		}
	}
	if len(all) == 0 || g.oneIn(8) {
		return g.root
	}
	return pick(g, all)
}

func (g *game) play() (err error) {
	err = g.bystander()
	for n := range 4 {
		err = cmp.Or(err, g.handOver(n))
	}
	for range g.rand.IntN(30) {
		err = cmp.Or(err, g.settle(g.randomCall(func(acl.Permission) model.ID { return g.root })))
	}
	for n := 0; n < callsPerGame && err == nil; n++ {
		switch {
		case n%40 == 39:
			err = g.handOver(n)
		case g.oneIn(20):
			g.now = g.now.Add(7 * time.Hour)
			g.world, g.story = newWorld(g.Snapshot(), g.now, g.world.policies), append(g.story, "7 hours pass")
			err = g.checkAgreement(new(world))
		case g.oneIn(6): // both are authorised against one state
			first, second := g.randomCall(g.delegate), g.randomCall(g.delegate)
			err = cmp.Or(g.settle(first), g.settle(second))
		default:
			err = g.settle(g.randomCall(g.delegate))
		}
	}
	return err
}

// settle commits a call, and checks what it did against the state that it met.
func (g *game) settle(c call) error {
	before, opened := g.world, g.openings
	err := g.commit(c.command, c.err)
	if err != nil && refusal.KindOf(err) == refusal.None && !errors.Is(err, state.ErrStaleRights) {
		return fmt.Errorf("%s %s: %w is not a refusal", c.kind, c.words, err)
	}
	count := func(kind string) {
		if g.asked[kind]++; err == nil {
			g.allowed[kind]++
		}
	}
	if c.by != g.root {
		count(c.kind)
		count("all")
		if c.err == nil && c.command.(state.Administrative).Authority().AuthorisedAt < before.Index {
			count("raced")
		}
	}
	if err != nil {
		return nil
	}
	caller := before.TokenByAccessor(c.by)
	if caller == nil {
		return fmt.Errorf("%w: a revoked token could %s", errWidened, c.kind)
	}
	g.story = append(g.story, fmt.Sprintf("%-8s %s %s", caller.Name, c.kind, c.words))
	policies := maps.Clone(before.policies)
	if c.rules != nil {
		policies[c.command.(*state.PutACL).Policy.ID] = c.rules
	}
	g.world = newWorld(g.Snapshot(), g.now, policies)
	g.noteOpenings(c, before)
	if err := g.checkAgreement(before); err != nil || caller.Management && c.kind != "login" {
		return err
	}
	return cmp.Or(g.checkGains(c, before), g.checkWays(c, before, opened), g.checkLine(c, before))
}
