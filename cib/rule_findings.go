package cib

import "fmt"

// Finding is one expression of a rule, with its answer.
type Finding struct {
	Holds bool
	// Expression is the expression in words, such as "site eq east".
	Expression string
	// Attribute is the node attribute that it reads, or empty. Value is valid only if Defined.
	Attribute, Value string
	Defined          bool
}

// Findings evaluates the rule, and lists the expressions that account for the
// answer: those that hold if the rule does, and those that do not if it does not.
func (r *Rule) Findings(in *RuleInput) (findings []Finding) {
	holds := r.Holds(in)
	for _, c := range r.conditions {
		if c.Holds(in) != holds {
			continue
		}
		switch c := c.(type) {
		case *Rule:
			findings = append(findings, c.Findings(in)...)
		case *attributeTest:
			findings = append(findings, c.finding(in, holds))
		case agentTest:
			findings = append(findings, Finding{Holds: holds, Expression: "rsc_expression"})
		case operationTest:
			findings = append(findings, Finding{Holds: holds, Expression: "op_expression"})
		default:
			findings = append(findings, Finding{Holds: holds, Expression: "date_expression"})
		}
	}
	return findings
}

func (t *attributeTest) finding(in *RuleInput, holds bool) Finding {
	f := Finding{Holds: holds, Attribute: in.Expand(t.attribute)}
	f.Value, f.Defined = in.Attributes[f.Attribute]
	switch {
	case t.operation == "defined" || t.operation == "not_defined":
		f.Expression = t.operation + " " + f.Attribute
	case t.source == "param" || t.source == "meta":
		// The value itself is left out, since a parameter can be a secret.
		f.Expression = fmt.Sprintf("%s %s %s %s", f.Attribute, t.operation, t.source, in.Expand(t.value))
	default:
		f.Expression = fmt.Sprintf("%s %s %s", f.Attribute, t.operation, t.value)
	}
	return f
}
