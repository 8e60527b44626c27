package login

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/mitchellh/pointerstructure"

	"drover/acl"
)

// Identity is the claims of a login, under the names that its method maps them to.
// A claim that the provider left out is empty.
type Identity struct {
	Value map[string]string   `bexpr:"value"`
	List  map[string][]string `bexpr:"list"`
}

var errNotPlain = errors.New("is a list or an object, not one value")

// claims is what a provider said, as a JSON tree.
type claims map[string]any

// UnmarshalJSON keeps the digits of numbers, which are often IDs.
func (c *claims) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(c))
}

// find takes a claim's name, or a JSON pointer.
func (c claims) find(name string) any {
	if !strings.HasPrefix(name, "/") {
		return c[name]
	}
	found, _ := pointerstructure.Get(c, name) // nil where it leads nowhere
	return found
}

// withheld reports whether the provider says only where a claim could be fetched, as some do
// with many groups. To take it for empty would pass a selector that rules a group out.
func (c claims) withheld(name string) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	top := name
	if pointer, err := pointerstructure.Parse(name); err == nil && len(pointer.Parts) > 0 {
		top = pointer.Parts[0]
	}
	return elsewhere[top] != nil && c[top] == nil
}

// complete adds what c lacks, and what the other withholds. A null is no claim (OpenID Connect Core, 5.3.2).
func (c claims) complete(other claims) {
	own, _ := c["_claim_names"].(map[string]any)
	if theirs, _ := other["_claim_names"].(map[string]any); own != nil {
		maps.Copy(own, theirs)
	}
	for name, value := range other {
		if c[name] == nil {
			c[name] = value
		}
	}
}

func (c claims) identity(config *acl.MethodConfig) (id *Identity, err error) {
	for _, mappings := range []map[string]string{config.ClaimMappings, config.ListClaimMappings} {
		for claim := range mappings {
			if c.withheld(claim) {
				return nil, fmt.Errorf("the provider left the claim %q out of the token and only says where it is (_claim_names): have it send fewer values", claim)
			}
		}
	}
	id = &Identity{Value: map[string]string{}, List: map[string][]string{}}
	for claim, name := range config.ClaimMappings {
		if id.Value[name], err = asText(c.find(claim)); err != nil {
			return nil, fmt.Errorf("the claim %q of ClaimMappings %w", claim, err)
		}
	}
	for claim, name := range config.ListClaimMappings {
		found := c.find(claim)
		items, isList := found.([]any)
		if !isList && found != nil {
			items = []any{found}
		}
		id.List[name] = make([]string, len(items))
		for i, item := range items {
			if id.List[name][i], err = asText(item); err != nil {
				return nil, fmt.Errorf("an item in the claim %q of ListClaimMappings %w", claim, err)
			}
		}
	}
	return id, nil
}

func asText(value any) (string, error) {
	switch value.(type) {
	case nil:
		return "", nil
	case string, bool, json.Number:
		return fmt.Sprint(value), nil
	}
	return "", errNotPlain
}
