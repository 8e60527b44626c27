package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"drover/acl"
	"drover/agent/bodies"
	"drover/internal/refusal"
	"drover/internal/wire/httperr"
)

const (
	maxBody       = 8 << 20
	maxPublicBody = 4 << 10 // anyone can send these
	bodyTimeout   = time.Minute
)

var (
	lenient = json.JoinOptions(json.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true), jsonv1.FormatDurationAsNano(true))
	strict  = json.JoinOptions(lenient, json.RejectUnknownMembers(true))
)

// Older Nomad CLIs fill these from VAULT_TOKEN and CONSUL_HTTP_TOKEN, whatever the
// job holds. They serve only blocks that are refused.
var ambientFields = []string{"VaultToken", "ConsulToken"}

// openBody returns what readBody is to read. A large one holds room until it is closed.
func (c *call) openBody() io.ReadCloser {
	if c.route.rawBody || c.r.ContentLength == 0 {
		return http.NoBody
	}
	limit := int64(maxBody)
	if c.route.need == acl.Public {
		limit = maxPublicBody
	}
	return c.rooms.requests.Open(c.w.ResponseWriter, c.r, limit, c.roomOwner)
}

// readBody keeps the whole body, so that it can be sent to a second leader.
func (c *call) readBody(body io.Reader) (err error) {
	if body == http.NoBody {
		return nil
	}
	// net/http lifts the deadline at the body's end. Without deadlines there is just no timeout.
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(bodyTimeout))
	c.body, err = io.ReadAll(body)
	switch tooLarge, past := errors.AsType[*http.MaxBytesError](err); {
	case err == nil, errors.Is(err, bodies.ErrNoRoom):
		return err
	case past:
		return httperr.Errorf(http.StatusRequestEntityTooLarge, "the request's body is larger than %d KiB", tooLarge.Limit>>10)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal.Invalid.Errorf("the request's body was not sent within %v", bodyTimeout)
	}
	return refusal.Invalid.Errorf("reading the request's body: %w", err)
}

// decode reads a body, of which an empty one sets nothing. An unknown field is
// refused unless it is blank, as are those that other versions of Nomad's client always send.
func decode[T any](body []byte) (*T, error) {
	in := new(T)
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if len(body) == 0 || string(body) == "null" { // on which some of the api package's decoders panic
		return in, nil
	}
	err := json.Unmarshal(body, in, strict)
	if errors.Is(err, json.ErrUnknownName) {
		if err = checkSetFields[T](body); err == nil {
			in = new(T)
			err = json.Unmarshal(body, in, lenient)
		}
	}
	if err == nil {
		return in, nil
	}
	if at, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return nil, refusal.Invalid.Errorf("unknown field %.64q in the request's body, at %.200q", at.JSONPointer.LastToken(), at.JSONPointer)
	}
	return nil, refusal.Invalid.Errorf("invalid JSON in the request's body: %.500v", err)
}

// checkSetFields looks for unknown fields among those that are not blank.
func checkSetFields[T any](body []byte) error {
	var tree any
	if err := json.Unmarshal(body, &tree); err != nil {
		return err
	}
	dropBlanks(tree)
	pruned, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(pruned, new(T), strict)
}

func dropBlanks(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			dropBlanks(item)
		}
	case map[string]any:
		for name, value := range tree {
			if value == nil || value == "" || slices.Contains(ambientFields, name) {
				delete(tree, name)
			}
			dropBlanks(value)
		}
	}
}
