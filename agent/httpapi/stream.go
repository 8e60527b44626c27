package httpapi

import (
	"bufio"
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/agent/bodies"
	"drover/agent/httpapi/events"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/wire/httperr"
)

const (
	heartbeatEvery = 10 * time.Second
	maxTopics      = 256
	anyKey         = "*"
)

// topicRights is what it takes to ask for each topic.
var topicRights = map[api.Topic]acl.Permission{
	api.TopicJob: acl.ReadJob, api.TopicAllocation: acl.ReadJob, api.TopicEvaluation: acl.ReadJob,
	api.TopicDeployment: acl.ReadJob, api.TopicService: acl.ReadJob,
	api.TopicNode: acl.ReadNode, api.TopicNodePool: acl.ReadPool, events.TopicNamespace: acl.Known,
	events.TopicUsage: acl.ReadUsage, events.TopicOperation: acl.ReadPool, api.TopicAll: acl.ReadJob,
}

// interest is one ?topic=TOPIC:KEY.
type interest struct {
	topic api.Topic
	key   string
}

// matches leaves Usage out of *, since it tells of no change to an object.
func (i interest) matches(e *events.Event) bool {
	return (i.topic == api.TopicAll && e.Topic != events.TopicUsage || i.topic == e.Topic) && (i.key == anyKey || i.key == e.Key || slices.Contains(e.FilterKeys, i.key))
}

func parseTopics(topics []string) ([]interest, error) {
	if len(topics) == 0 {
		return []interest{{api.TopicAll, anyKey}}, nil
	}
	if len(topics) > maxTopics {
		return nil, refusal.Invalid.Errorf("a stream takes at most %d topics", maxTopics)
	}
	var interests []interest
	for _, text := range topics {
		name, key, _ := strings.Cut(text, ":")
		topic := api.Topic(name)
		if _, known := topicRights[topic]; !known {
			return nil, refusal.Invalid.Errorf("topic %.64q is not supported by Drover: use Job, Allocation, Evaluation, Deployment, Service, Node, NodePool, Namespace, Usage, PoolOperation or *", name)
		}
		interests = append(interests, interest{topic, cmp.Or(key, anyKey)})
	}
	return interests, nil
}

// stream is one reader of the event stream.
type stream struct {
	*call
	interests []interest
	in        scope
	out       *bufio.Writer
}

// lastFrame tells a reader why its stream ends.
type lastFrame struct{ Error string }

func streamEvents(c *call) error {
	if c.config.Events == nil {
		return refusal.NotFound.Errorf("the event stream is turned off on this server")
	}
	interests, err := parseTopics(c.params.Values["topic"])
	rights := c.watchRights()
	defer rights.stop()
	s := &stream{call: c, interests: interests, out: bufio.NewWriter(bodies.Impatient(c.w))}
	reader := c.config.Events.From(c.params.number("index"))
	if err := cmp.Or(err, s.authorise(), c.params.err); err != nil {
		return err
	}
	batch, err := reader.Read()
	if err != nil {
		return c.replyWith(http.StatusGone, lastFrame{err.Error()})
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(http.StatusOK)
	heartbeat := time.NewTicker(heartbeatEvery)
	defer heartbeat.Stop()
	for {
		if err := s.send(batch); err != nil {
			return err
		}
		select {
		case <-batch.More:
		case <-rights.changed:
		case <-c.lapse():
		case <-heartbeat.C:
			s.put("{}\n")
		case <-c.ctx.Done():
			return nil
		}
		batch, err = reader.Read()
		if err := cmp.Or(err, s.authorise()); err != nil {
			return s.end(err)
		}
	}
}

// authorise judges the reader by the latest state, and finds where its namespaces are now.
func (s *stream) authorise() (err error) {
	if err := s.refresh(); err != nil {
		return err
	}
	for _, i := range s.interests {
		if err := s.needSomeOf(s.params.namespace(), topicRights[i.topic]); err != nil {
			return err
		}
	}
	s.in, err = s.scopeOf(s.params.namespace(), func(ns model.NamespaceID) bool { return s.caller.CanIn(ns, acl.ReadJob) })
	return err
}

// put ignores errors, which the buffer keeps for flush.
func (s *stream) put(text string) { _, _ = s.out.WriteString(text) }

func (s *stream) flush() error {
	if err := s.out.Flush(); err != nil {
		return err
	}
	if err := http.NewResponseController(s.w).Flush(); err != nil {
		return httperr.Errorf(bodies.StatusAbandoned, "%w", err)
	}
	return nil
}

func (s *stream) end(cause error) error {
	if err := json.MarshalWrite(s.out, lastFrame{cause.Error()}, compact); err != nil {
		return err
	}
	s.put("\n")
	return s.flush()
}

// send writes one line for each index that has events of interest. A line is
// written piece by piece, since one log entry can make thousands of events.
func (s *stream) send(batch events.Batch) error {
	var open uint64
	for e := range where(batch.Events(s.call), s.wants) {
		switch open {
		case e.Index:
			s.put(",")
		case 0:
			s.put(frameStart(e.Index))
		default:
			s.put(frameEnd + frameStart(e.Index))
		}
		open = e.Index
		if err := e.Render(); err != nil {
			return err
		}
		if node := e.Payload.Node; node != nil {
			s.hideDrainer(node.LastDrain)
		}
		if err := json.MarshalWrite(s.out, e, compact); err != nil {
			return err
		}
		s.endAnswer() // each event is an answer of its own
	}
	if open != 0 {
		s.put(frameEnd)
	}
	return s.flush()
}

const frameEnd = "]}\n"

func frameStart(index uint64) string {
	return `{"Index":` + strconv.FormatUint(index, 10) + `,"Events":[`
}

func (s *stream) wants(e *events.Event) bool {
	if !slices.ContainsFunc(s.interests, func(i interest) bool { return i.matches(e) }) {
		return false
	}
	switch e.Topic {
	case api.TopicNode:
		return s.caller.Can(acl.ReadNode) || e.Pool != "" && s.caller.SeesNodesOf(e.Pool)
	case api.TopicNodePool, events.TopicOperation:
		return s.caller.OnPool(e.Pool).Has(acl.ReadPool)
	case events.TopicUsage:
		return s.wantsUsage(e.Account)
	case events.TopicNamespace:
		ns := s.state.Namespace(e.Owner)
		return s.in.covers(e.Owner) && (s.caller.IsManagement() || ns != nil && s.caller.Sees(ns))
	}
	return s.in.has(e.Owner)
}
