package version1

import (
	"fmt"
	"strings"
	"testing"

	"systole/agent/core/consensus"
	"systole/agent/core/ledger"
	"systole/internal/codec"
)

// logOf makes a log from words: "-" is a command, and letters are a configuration, whose capitals vote.
func logOf(words string) (entries []*entry) {
	for i, word := range strings.Fields(words) {
		e := &entry{Index: uint64(i + 1), Term: 1, Type: kindCommand, Data: []byte{1, 0x80}}
		if word != "-" {
			var c configuration
			for _, node := range strings.Split(word, "") {
				s := server{ID: strings.ToLower(node) + "/store"}
				if node == strings.ToLower(node) {
					s.Suffrage = 1
				}
				c.Servers = append(c.Servers, s)
			}
			e.Type = kindConfiguration
			e.Data, _ = codec.Marshal(c)
		}
		entries = append(entries, e)
	}
	return entries
}

func TestOnlyWhatIsSurelyCommittedIsApplied(t *testing.T) {
	for name, c := range map[string]struct {
		log       string
		committed uint64
		want      string
	}{
		"a cluster that has just been founded": {"ABC - -", 0, "1: a b c"},
		"a tail that may be overwritten":       {"ABC - - -", 2, "2: a b c"},
		"a step that may not be committed":     {"ABC - ABCd", 2, "2: a b c"},
		"a step before another":                {"ABC - ABCd - ABCD -", 2, "3: a b c (d)"},
		"a survivor that has gone on alone":    {"AB - - A - -", 2, "6: a"},
		"a node that catches up from one":      {"BC - B - Ba -", 2, "3: b"},
	} {
		db := database{entries: logOf(c.log), committed: c.committed}
		base, tail, err := db.convert(consensus.Snapshot{State: &ledger.State{}}, storeID("a/store"))
		got := fmt.Sprint(base.Index, ":")
		for _, s := range base.Membership.Servers {
			got += map[bool]string{true: " " + s.Node, false: " (" + s.Node + ")"}[s.Votes]
		}
		if err != nil || got != c.want || int(base.Index)+len(tail) != len(db.entries) {
			t.Errorf("%s: %q and %d entries, %v", name, got, len(tail), err)
		}
	}
}
