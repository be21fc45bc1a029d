package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"systole/cib"
	"systole/ops/define"
	"systole/ops/view"
)

func (a *app) constraintCommand() *cobra.Command {
	ref := verb("ref ID", "Show the constraints on one resource", cobra.ExactArgs(1), "systole constraint ref web")
	return a.listing(group("constraint", "Say where resources run, with what, and in which order",
		"systole constraint\nsystole constraint location web prefers n1=50\nsystole constraint order db then web",
		a.constraintKind("rsc_location", parseLocation,
			verb("location ID prefers|avoids NODE[=SCORE]... | ID rule [NAME=VALUE]... RULE",
				"Prefer or avoid nodes", cobra.MinimumNArgs(3),
				"systole constraint location web prefers n1=50", "systole constraint location web avoids n3",
				"systole constraint location web rule score=-INFINITY not_defined pingd or pingd lt 1")),
		a.constraintKind("rsc_colocation", parseColocation,
			verb("colocation add [ROLE] ID with [ROLE] ID [SCORE] [NAME=VALUE]... | set ID... [setoptions NAME=VALUE...]",
				"Keep resources together, or apart", cobra.MinimumNArgs(2),
				"systole constraint colocation add ip with promoted db-clone", "systole constraint colocation add test with web -INFINITY")),
		a.constraintKind("rsc_order", parseOrder,
			verb("order [ACTION] ID then [ACTION] ID [NAME=VALUE]... | set ID... [setoptions NAME=VALUE...]",
				"Start one resource after another, and stop it before", cobra.MinimumNArgs(2),
				"systole constraint order promote db-clone then start web",
				"systole constraint order set disk1 disk2 sequential=false set db")),
		a.constraintKind("rsc_ticket", parseTicket,
			verb("ticket add TICKET [ROLE] ID [NAME=VALUE]... | set ID... setoptions ticket=TICKET",
				"Let a resource run only while a ticket is granted", cobra.MinimumNArgs(2),
				"systole constraint ticket add site-a web loss-policy=stop")),
		a.removeCommand("constraint", "systole constraint delete location-web-n1", define.ConstraintKinds()...),
		a.reading(completing(ref, a.resources(), nil), a.showConstraints),
	), "constraints", a.showConstraints)
}

func (a *app) constraintKind(kind string, parse func([]string) ([]define.Constraint, error), cmd *cobra.Command) *cobra.Command {
	names := a.fromDocument(func(d *define.Document) []string {
		return slices.Concat(d.IDs(define.ResourceKinds()...), d.NodeNames())
	})
	return a.editing(forceable(completing(cmd, names)), func(_ context.Context, d *define.Document, args []string) (outcome, error) {
		read := parse
		if args[0] == "set" {
			read = parseSets
		}
		constraints, err := read(args)
		if err != nil {
			return outcome{}, err
		}
		var ids []string
		for _, constraint := range constraints {
			constraint.Kind = kind
			id, err := d.AddConstraint(constraint)
			if err != nil {
				return outcome{}, err
			}
			ids = append(ids, id)
		}
		return outcome{message: "Added " + strings.Join(ids, ", "), ids: ids, verify: a.nothingStopped}, nil
	})
}

func pairsOf(namesAndValues ...string) (pairs cib.Pairs) {
	for pair := range slices.Chunk(namesAndValues, 2) {
		if pair[1] != "" {
			pairs = append(pairs, cib.Pair{Name: pair[0], Value: pair[1]})
		}
	}
	return pairs
}

func parseLocation(args []string) ([]define.Constraint, error) {
	subject := pairsOf("rsc", args[0])
	if pattern, ok := strings.CutPrefix(args[0], "regexp%"); ok {
		subject = pairsOf("rsc-pattern", pattern)
	}
	if args[1] == "rule" {
		options, rule, err := leadingPairs(args[2:])
		if err == nil && len(rule) == 0 {
			err = usagef("the rule needs an expression, such as: #uname eq n1")
		}
		return []define.Constraint{{Subject: subject, Options: options, Rule: strings.Join(rule, " ")}}, err
	}
	if args[1] != "prefers" && args[1] != "avoids" {
		return nil, usagef("expected prefers, avoids or rule, but found %q", args[1])
	}
	var options cib.Pairs
	var constraints []define.Constraint
	for _, word := range args[2:] {
		node, text, _ := strings.Cut(word, "=")
		if node == "id" || node == "role" || node == "resource-discovery" {
			options = append(options, cib.Pair{Name: node, Value: text})
			continue
		}
		score, err := cib.ParseScore(cmp.Or(text, "INFINITY"))
		if err != nil || node == "" {
			return nil, usagef("expected NODE or NODE=SCORE, but found %q", word)
		}
		if args[1] == "avoids" {
			score = -score
		}
		constraints = append(constraints,
			define.Constraint{Subject: subject.Fill(pairsOf("node", node)), Options: pairsOf("score", score.String())})
	}
	for i := range constraints {
		constraints[i].Options = constraints[i].Options.Fill(options)
	}
	if len(constraints) == 0 {
		return nil, usagef("%s needs a node", args[1])
	}
	return constraints, nil
}

// parseSide reads [QUALIFIER] ID, where the qualifier is a role or an action.
func parseSide(words []string) (qualifier, id string, err error) {
	switch len(words) {
	case 1:
		return "", words[0], nil
	case 2:
		return words[0], words[1], nil
	}
	return "", "", usagef("expected one resource, perhaps after a role or an action, but found %q", strings.Join(words, " "))
}

// parseTwoSides reads the two resources on either side of a keyword, into attributes with the given names.
func parseTwoSides(words []string, joint string, names [2][2]string) (subject cib.Pairs, err error) {
	sides := clauses(words, joint)
	if len(sides) != 2 {
		return nil, usagef("expected one resource, the word %q, and another", joint)
	}
	for i, side := range sides {
		qualifier, id, err := parseSide(side.words)
		if err != nil {
			return nil, err
		}
		subject = append(subject, pairsOf(names[i][0], id, names[i][1], qualifier)...)
	}
	return subject, nil
}

func withoutAdd(args []string) []string {
	if args[0] == "add" {
		return args[1:]
	}
	return args
}

func parseColocation(args []string) ([]define.Constraint, error) {
	words, options, err := splitPairs(withoutAdd(args))
	if err != nil {
		return nil, err
	}
	if last := len(words) - 1; last > 0 {
		if _, err := cib.ParseScore(words[last]); err == nil {
			words, options = words[:last], options.Fill(pairsOf("score", words[last]))
		}
	}
	subject, err := parseTwoSides(words, "with", [2][2]string{{"rsc", "rsc-role"}, {"with-rsc", "with-rsc-role"}})
	return []define.Constraint{{Subject: subject, Options: options}}, err
}

func parseOrder(args []string) ([]define.Constraint, error) {
	words, options, err := splitPairs(args)
	if err != nil {
		return nil, err
	}
	subject, err := parseTwoSides(words, "then", [2][2]string{{"first", "first-action"}, {"then", "then-action"}})
	// The second action is always set. Left out, it would default to the first, which users do not expect.
	return []define.Constraint{{Subject: subject.Fill(pairsOf("first-action", "start", "then-action", "start")),
		Options: options}}, err
}

func parseTicket(args []string) ([]define.Constraint, error) {
	words, options, err := splitPairs(withoutAdd(args))
	if err != nil || len(words) == 0 {
		return nil, cmp.Or(err, usagef("expected a ticket and a resource"))
	}
	role, id, err := parseSide(words[1:])
	return []define.Constraint{{Subject: pairsOf("ticket", words[0], "rsc", id, "rsc-role", role), Options: options}}, err
}

func parseSets(args []string) ([]define.Constraint, error) {
	var constraint define.Constraint
	for _, c := range clauses(args, "set", "setoptions")[1:] {
		members, options, err := splitPairs(c.words)
		switch {
		case err != nil:
			return nil, err
		case (c.keyword == "set") == (len(members) == 0):
			return nil, usagef("set takes resources, and setoptions takes only NAME=VALUE")
		case c.keyword == "set":
			constraint.Sets = append(constraint.Sets, define.ResourceSet{Members: members, Options: options})
		default:
			constraint.Options = options
		}
	}
	return []define.Constraint{constraint}, nil
}

func (a *app) showConstraints(d *define.Document, args []string) error {
	shown, err := view.Constraints(d, optional(args, 0))
	if err != nil {
		return err
	}
	return a.show(shown, func(p *printer) {
		var rows [][]string
		for _, c := range shown {
			rows = append(rows, []string{c.ID, c.Text})
		}
		p.list("constraints", rows, "ID", "CONSTRAINT")
	})
}
