package cib

import (
	"cmp"
	"slices"
	"strings"
)

// Block is one set of name-value pairs: <instance_attributes>,
// <meta_attributes>, <utilization> or <cluster_property_set>.
type Block struct {
	ID    string
	Score Score
	// Rule says when the block applies; nil means always.
	Rule  *Rule
	Pairs Pairs
}

// Blocks are the sets of one element, the one that takes precedence first.
type Blocks []Block

// Fill adds to pairs the names that it lacks, from each block that applies.
// The result may share memory with the blocks: change it only by appending.
func (b Blocks) Fill(pairs Pairs, applies func(*Rule) bool) Pairs {
	for i := range b {
		if block := &b[i]; block.Rule == nil || applies(block.Rule) {
			pairs = pairs.Fill(block.Pairs)
		}
	}
	return pairs
}

// Conditional reports whether any block has a rule.
func (b Blocks) Conditional() bool {
	return slices.ContainsFunc(b, func(block Block) bool { return block.Rule != nil })
}

// Fill returns p with those of more whose names it lacks. It changes neither
// list, and may return one of them.
func (p Pairs) Fill(more Pairs) Pairs {
	if len(p) == 0 {
		return slices.Clip(more)
	}
	filled := slices.Clip(p)
	for _, pair := range more {
		if _, known := p.Lookup(pair.Name); !known {
			filled = append(filled, pair)
		}
	}
	return filled
}

// firstOf returns the pair with the first of the names that is present.
func (p Pairs) firstOf(names []string) (Pair, bool) {
	for _, name := range names {
		if value, found := p.Lookup(name); found {
			return Pair{name, value}, true
		}
	}
	return Pair{}, false
}

// blocks reads an element's sets of a kind, in order of precedence. This is the only place that decides that order.
func (r *configReader) blocks(owner *Element, kind SetKind) Blocks {
	var blocks Blocks
	for e := range owner.Sets(kind) {
		e = r.follow(e)
		if e == nil {
			continue
		}
		block := Block{ID: e.ID(), Score: r.score(e, "score"), Pairs: r.pairs(e)}
		if rule := e.Child("rule"); rule != nil {
			block.Rule = r.rule(rule)
			if block.Rule == nil {
				continue
			}
		}
		blocks = append(blocks, block)
	}
	// Of blocks with the same score, the last prevails, as it does in Pacemaker.
	slices.Reverse(blocks)
	slices.SortStableFunc(blocks, func(a, b Block) int { return cmp.Compare(b.Score, a.Score) })
	// The set that the tools write to comes first, whatever its score.
	if i := slices.IndexFunc(blocks, func(b Block) bool { return b.ID == BootstrapOptions }); kind == PropertySet && i > 0 {
		first := blocks[i]
		blocks = slices.Insert(slices.Delete(blocks, i, i+1), 0, first)
	}
	return blocks
}

func (r *configReader) pairs(block *Element) Pairs {
	pairs := make(Pairs, 0, len(block.Children))
	for e := range block.Named("nvpair") {
		target := r.follow(e)
		name := cmp.Or(e.Get("name"), target.Get("name"))
		value, set := target.Lookup("value")
		if _, known := pairs.Lookup(name); set && !known && !strings.EqualFold(value, "#default") {
			pairs = append(pairs, Pair{name, value})
		}
	}
	return pairs
}

// rule reads a <rule>, or returns nil if it cannot be read. Equal rules share one value.
func (r *configReader) rule(e *Element) *Rule {
	var key strings.Builder
	refers := spellRule(&key, e)
	if rule := r.rules[key.String()]; rule != nil {
		return rule
	}
	var ids map[string]*Element
	if refers {
		ids = r.index()
	}
	rule, err := ReadRule(e, ids)
	if err != nil {
		r.Problems = append(r.Problems, err)
		return nil
	}
	r.rules[key.String()] = rule
	return rule
}

// spellRule writes all of e but its ids, and reports whether it has an id-ref.
func spellRule(key *strings.Builder, e *Element) (refers bool) {
	key.WriteString(e.Name)
	for _, attr := range e.Attrs {
		if attr.Name != "id" {
			refers = refers || attr.Name == "id-ref"
			key.WriteByte(0)
			key.WriteString(attr.Name)
			key.WriteByte(0)
			key.WriteString(attr.Value)
		}
	}
	for child := range e.Elements() {
		key.WriteByte(1)
		refers = spellRule(key, child) || refers
	}
	key.WriteByte(2)
	return refers
}
