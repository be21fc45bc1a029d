package stack

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"systole/cib"
	"systole/stack/hot"
	"systole/stack/value"
)

// Parameter is a parameter of the top template.
type Parameter struct {
	Name string `json:"name"`
	// Value is JSON, or hot.Masked.
	Value string `json:"value"`
	// Secret is the real JSON of a masked Value. Older records lack it.
	Secret json.RawMessage `json:"secret,omitempty"`
	// Defaulted is true if the value was the template's default. In older records it is always false.
	Defaulted bool `json:"defaulted,omitempty"`
	// Immutable is the digest of a value that may not change.
	Immutable string `json:"immutable,omitempty"`
}

func (s *Stack) addParameter(p hot.Parameter) {
	recorded := Parameter{Name: p.Name, Value: value.JSON(p.Value), Defaulted: !p.Given}
	if p.Immutable {
		recorded.Immutable = fmt.Sprintf("%x", sha256.Sum256([]byte(value.SortedJSON(value.List{value.String(s.Name), p.Value}))))
	}
	if p.Hidden || s.secrets.In(value.Text(p.Value)) {
		if json.Valid([]byte(recorded.Value)) {
			recorded.Secret = json.RawMessage(recorded.Value)
		}
		recorded.Value = hot.Masked
	}
	s.Parameters = append(s.Parameters, recorded)
}

// last returns the parameter's value as JSON, or "" if the record lacks it.
func (p Parameter) last() string {
	if p.Value != hot.Masked {
		return p.Value
	}
	// Storing may have changed how the JSON is spelled.
	secret, err := value.ParseJSON(p.Secret)
	if err != nil || len(p.Secret) == 0 {
		return ""
	}
	return value.JSON(secret)
}

// GivenParameters returns the values that the stack was given, as far as its record has them.
func (s *Stack) GivenParameters() map[string]value.Value {
	given := map[string]value.Value{}
	for _, p := range s.Parameters {
		if v, err := value.ParseJSON([]byte(p.last())); err == nil && p.last() != "" && !p.Defaulted {
			given[p.Name] = v
		}
	}
	return given
}

// ForgottenParameters names the parameters that an earlier version was given
// a value for, and that now fall back to a different default.
func (s *Stack) ForgottenParameters(old *Stack) (names []string) {
	given := map[string]Parameter{}
	for _, p := range old.Parameters {
		if !p.Defaulted {
			given[p.Name] = p
		}
	}
	// This default, which an export gives a secret, means "the value that the cluster has".
	leftOut := value.JSON(value.String(cib.Redacted))
	for _, p := range s.Parameters {
		if before, wasGiven := given[p.Name]; wasGiven && p.Defaulted && p.last() != before.last() && p.last() != leftOut {
			names = append(names, p.Name)
		}
	}
	return names
}
