package hot

import (
	"cmp"
	"crypto/rand"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strings"

	"systole/stack/value"
)

// Random is the value of an OS::Heat::RandomString. It lasts until the properties change.
type Random struct {
	Properties string `json:"properties"`
	Value      string `json:"value"`
}

const (
	digits    = "0123456789"
	lowercase = "abcdefghijklmnopqrstuvwxyz"
	uppercase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

	longestRandom = 512
)

func (s *stack) newRandom(d *definition, f *Fields) Resource {
	classes := map[string]string{
		"lettersdigits": lowercase + uppercase + digits, "letters": lowercase + uppercase, "lowercase": lowercase,
		"uppercase": uppercase, "digits": digits, "hexdigits": digits + "ABCDEF", "octdigits": digits[:8],
	}
	class := func(f *Fields, key string) string {
		return classes[cmp.Or(f.Choice(key, slices.Sorted(maps.Keys(classes))...), "lettersdigits")]
	}
	length := f.Int("length", 32, 1)
	if length > longestRandom {
		f.Fail("length", "this must be at most %d", longestRandom)
	}
	f.Text("salt")

	var required []string // the alphabet of each character that a minimum asks for
	all := ""
	need := func(alphabet string, entry *Fields) {
		all += alphabet
		required = append(required, slices.Repeat([]string{alphabet}, min(entry.Int("min", 1, 1), longestRandom+1))...)
	}
	for _, entry := range f.Maps("character_classes") {
		need(class(entry, "class"), entry)
	}
	if usual := class(f, "sequence"); !f.Has("character_classes") {
		all = usual
	}
	for _, entry := range f.Maps("character_sequences") {
		entry.Require("sequence")
		need(entry.Text("sequence"), entry)
	}
	if len(required) > length || all == "" {
		f.Fail("length", "the classes and sequences need more characters than this, or offer none")
	}
	if f.Err() != nil {
		return Resource{}
	}

	key, properties := strings.Join(d.path, "/"), value.SortedJSON(f.values)
	r := s.Random[key]
	if r.Properties != properties {
		r = Random{properties, randomText(append(required, slices.Repeat([]string{all}, length-len(required))...))}
	}
	s.random[key] = r
	s.secrets.addText(r.Value)
	return Resource{r.Value, value.NewMap(1).Put("value", value.String(r.Value))}
}

// randomText takes one character from each alphabet, in a random order.
func randomText(alphabets []string) string {
	var seed [32]byte
	_, _ = rand.Read(seed[:])                         // never fails
	random := mathrand.New(mathrand.NewChaCha8(seed)) // ChaCha8 is cryptographically strong
	text := make([]rune, len(alphabets))
	for i, at := range random.Perm(len(text)) {
		letters := slices.Compact(slices.Sorted(slices.Values([]rune(alphabets[i]))))
		text[at] = letters[random.IntN(len(letters))]
	}
	return string(text)
}
