package rest

import (
	"encoding/json"
	"time"

	"github.com/hashicorp/nomad/api"
)

// ACLToken is the body of PUT /v1/acl/token, and answers the GETs, whose lists take ?scope=.
// DELETE /v1/acl/token/{accessor} takes ?descendants=true.
type ACLToken struct {
	api.ACLToken
	Scope string // when creating, empty takes the default

	// These are only read.
	Issuer     string
	AuthMethod string
}

// FlatToken is an ACLToken as it is sent. It lacks the JSON methods of Nomad's
// type, which would leave our fields out and pass over unknown ones.
type FlatToken struct {
	NomadToken
	ExpirationTTL Duration `json:",omitzero"`
	Scope         string   `json:",omitempty"`
	Issuer        string   `json:",omitempty"`
	AuthMethod    string   `json:",omitempty"`
}

// NomadToken is the fields of api.ACLToken.
type NomadToken api.ACLToken

// Flat returns the token as it is sent.
func (t ACLToken) Flat() *FlatToken {
	return &FlatToken{NomadToken(t.ACLToken), Duration(t.ExpirationTTL), t.Scope, t.Issuer, t.AuthMethod}
}

// MarshalJSON writes Nomad's fields and ours.
func (t ACLToken) MarshalJSON() ([]byte, error) { return json.Marshal(t.Flat()) }

// UnmarshalJSON reads Nomad's fields and ours.
func (t *ACLToken) UnmarshalJSON(data []byte) error {
	var flat FlatToken
	err := json.Unmarshal(data, &flat)
	*t = ACLToken{api.ACLToken(flat.NomadToken), flat.Scope, flat.Issuer, flat.AuthMethod}
	t.ExpirationTTL = time.Duration(flat.ExpirationTTL)
	return err
}

// Duration is written as text, such as "1h30m", and read from that or from nanoseconds.
type Duration time.Duration

// MarshalJSON writes d as text.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(d).String()) }

// UnmarshalJSON takes empty text for zero, as Nomad's client sends it.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*int64)(d))
	}
	if text == "" {
		text = "0"
	}
	parsed, err := time.ParseDuration(text)
	*d = Duration(parsed)
	return err
}

// TaskAPIHeader marks a request that came through a task's API socket. It needs an
// identity or a token, even where ACLs are off or anonymous requests are allowed.
const TaskAPIHeader = "X-Drover-Task-Api"
