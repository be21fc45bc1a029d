package hot

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"systole/stack/value"
)

// Masked stands in for a hidden value.
const Masked = "******"

// Secrets holds the values of hidden parameters and random strings, and the strings that were
// computed from them. A nil *Secrets holds none.
type Secrets struct{ texts map[string]bool }

// NewSecrets returns the secrets that some values hold.
func NewSecrets(values ...value.Value) *Secrets {
	s := &Secrets{}
	s.add(value.List(values))
	return s
}

// leaves visits the text of each string and number in v. Keys do not count.
func leaves(v value.Value, visit func(string)) {
	switch v := v.(type) {
	case nil, value.Bool:
	case value.List:
		for _, item := range v {
			leaves(item, visit)
		}
	case *value.Map:
		for _, e := range v.Entries() {
			leaves(e.Value, visit)
		}
	default:
		visit(value.Text(v))
	}
}

func (s *Secrets) addText(text string) {
	if s.texts == nil {
		s.texts = map[string]bool{}
	}
	if text != "" {
		s.texts[text] = true
	}
}

func (s *Secrets) add(v value.Value) { leaves(v, s.addText) }

// follow marks the new strings in a function's result as secret, if its arguments hold a secret.
func (s *Secrets) follow(args, result value.Value) {
	if len(s.texts) == 0 {
		return
	}
	tainted := false
	leaves(args, func(text string) { tainted = tainted || s.texts[text] })
	if !tainted {
		return
	}
	given := map[string]bool{}
	leaves(args, func(text string) { given[text] = true })
	leaves(result, func(text string) {
		if !given[text] {
			s.addText(text)
		}
	})
}

// In reports whether text is a secret or holds one. A secret of under four bytes counts only when
// it is the whole text, or it would be found everywhere.
func (s *Secrets) In(text string) bool {
	if s == nil {
		return false
	}
	for secret := range s.texts {
		if text == secret || len(secret) >= minEmbedded && strings.Contains(text, secret) {
			return true
		}
	}
	return false
}

// minEmbedded is the length from which a secret is looked for inside other text.
const minEmbedded = 4

var wordsOfMessages = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\s"'=,;()\[\]{}]+`) })

// Mask hides each secret in a message, also where the message quotes it with escapes. A short one is
// hidden only as a whole word: a gap in a name such as fence-n1 would garble the message, and give the secret away.
func (s *Secrets) Mask(message string) string {
	if s == nil {
		return message
	}
	var pairs []string
	message = wordsOfMessages().ReplaceAllStringFunc(message, func(word string) string {
		if bare := strings.TrimRight(word, ".:"); len(bare) < minEmbedded && s.texts[bare] {
			return Masked + word[len(bare):]
		}
		return word
	})
	for _, secret := range slices.SortedFunc(maps.Keys(s.texts), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(secret) < minEmbedded && wordsOfMessages().FindString(secret) == secret {
			continue
		}
		for _, quoted := range []string{`"` + secret + `"`, value.JSON(value.String(secret)), value.Repr(value.String(secret))} {
			pairs = append(pairs, quoted[1:len(quoted)-1], Masked)
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
