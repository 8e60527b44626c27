// Package command is the provider that runs the operator's program, with one JSON
// request on its stdin and one response on its stdout. docs/providers.md has the protocol.
package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/nodepool/provider"
	"drover/nodepool/provider/internal/program"
)

const (
	protocolVersion = 1

	maxResources = 256
	maxName      = 1024
)

// Provider runs a program for each call.
type Provider struct {
	Argv    []string
	Timeout time.Duration
}

type request struct {
	Version        int               `json:"version"`
	Action         string            `json:"action"`
	IdempotencyKey string            `json:"idempotency_key,omitempty"`
	Machine        *machine          `json:"machine,omitempty"`
	Options        map[string]string `json:"options"`
	Servers        []string          `json:"servers,omitempty"`
	JoinToken      string            `json:"join_token,omitempty"`
	Resource       *resource         `json:"resource,omitempty"`
}

type machine struct {
	Key      string `json:"key"`
	Pool     string `json:"pool"`
	Name     string `json:"name"`
	Number   int    `json:"number"`
	Revision uint64 `json:"revision"`
}

type resource struct {
	Kind provider.Kind `json:"kind"`
	ID   string        `json:"id"`
}

type response struct {
	Version   int        `json:"version"`
	Resources []resource `json:"resources"`
	Error     *struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

func requestFor(action string, m provider.Machine) request {
	return request{Action: action, Machine: &machine{m.Key, m.Pool, m.Name, m.Number, m.Revision}, Options: m.Options}
}

// CheckOptions implements [provider.Provider].
func (p *Provider) CheckOptions(ctx context.Context, options map[string]string) error {
	_, err := p.call(ctx, request{Action: "check", Options: options})
	return err
}

// Pick leaves the choice to the program.
func (p *Provider) Pick(map[string]string, []string) (string, error) { return "", nil }

// Create implements [provider.Provider].
func (p *Provider) Create(ctx context.Context, m provider.Machine, token provider.Token) error {
	r := requestFor("create", m)
	r.IdempotencyKey, r.Servers, r.JoinToken = m.Key, m.Servers, string(token)
	_, err := p.call(ctx, r)
	return err
}

// Update implements [provider.Provider].
func (p *Provider) Update(ctx context.Context, m provider.Machine) error {
	r := requestFor("update", m)
	r.IdempotencyKey, r.Servers = fmt.Sprintf("%s/update/%d", m.Key, m.Revision), m.Servers
	_, err := p.call(ctx, r)
	return err
}

// Resources implements [provider.Provider].
func (p *Provider) Resources(ctx context.Context, m provider.Machine) ([]provider.Resource, error) {
	listed, err := p.call(ctx, requestFor("list", m))
	switch {
	case err != nil:
		return nil, err
	case listed == nil: // a program that forgot the action would otherwise leak every machine
		return nil, errors.New(`list: the response has no "resources"; for none, send []`)
	case len(listed) > maxResources:
		return nil, fmt.Errorf("list: a machine owns at most %d resources", maxResources)
	}
	var owned []provider.Resource
	for _, r := range listed {
		if r.Kind == "" || r.ID == "" || len(r.Kind)+len(r.ID) > maxName {
			return nil, fmt.Errorf("list: each resource needs a kind and an id, of at most %d bytes together", maxName)
		}
		if !slices.Contains(owned, provider.Resource(r)) {
			owned = append(owned, provider.Resource(r))
		}
	}
	slices.SortStableFunc(owned, func(a, b provider.Resource) int { return cmp.Compare(turn(a.Kind), turn(b.Kind)) })
	return owned, nil
}

func turn(kind provider.Kind) int {
	return slices.Index([]provider.Kind{provider.KindMachine, provider.KindNIC, provider.KindDisk, kind}, kind)
}

// Delete implements [provider.Provider].
func (p *Provider) Delete(ctx context.Context, m provider.Machine, owned provider.Resource) error {
	r := requestFor("delete", m)
	r.IdempotencyKey, r.Resource = fmt.Sprintf("%s/delete/%s/%s", m.Key, owned.Kind, owned.ID), new(resource(owned))
	_, err := p.call(ctx, r)
	return err
}

func (p *Provider) call(ctx context.Context, r request) ([]resource, error) {
	ctx, cancel := program.WithTimeout(ctx, p.Timeout)
	defer cancel()
	if r.Version = protocolVersion; r.Options == nil {
		r.Options = map[string]string{}
	}
	input, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	secret := r.JoinToken[strings.LastIndexByte(r.JoinToken, '.')+1:] // the rest of it is public
	output, failure := program.Run(ctx, p.Argv, bytes.NewReader(input), secret)

	var answer response
	switch err = json.Unmarshal(output, &answer); {
	case err == nil && answer.Error != nil:
		err = errors.New(cmp.Or(program.Quote(answer.Error.Message, secret), "the program gave no reason"))
		if answer.Error.Code == "no_capacity" {
			err = fmt.Errorf("%w: %w", provider.ErrNoCapacity, err)
		}
	case failure != nil:
		err = failure
	case err != nil:
		err = fmt.Errorf("the response is not one JSON object of the protocol (log to stderr): %w", err)
	case answer.Version != protocolVersion:
		err = fmt.Errorf(`the response must have "version": %d`, protocolVersion)
	default:
		return answer.Resources, nil
	}
	return nil, fmt.Errorf("%s: %w", r.Action, err)
}
