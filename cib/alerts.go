package cib

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// AlertKind is a kind of event that an alert agent can be told of.
type AlertKind string

// The kinds of alert.
const (
	AlertNode      AlertKind = "node"
	AlertFencing   AlertKind = "fencing"
	AlertResource  AlertKind = "resource"
	AlertAttribute AlertKind = "attribute"
)

// Alert is one alert agent with one of its recipients.
type Alert struct {
	// ID is the recipient's, or the alert's if that has none.
	ID, Path, Recipient string
	// Variables are the instance attributes, for the agent's environment.
	Variables       Pairs
	Timeout         time.Duration
	TimestampFormat string
	Kinds           []AlertKind
	// Attributes narrow attribute alerts to these names, if there are any.
	Attributes []string
}

// ReadAlerts returns the enabled alerts of a <cib>, with its rules evaluated now.
func ReadAlerts(root *Element, now time.Time) []Alert {
	r := newConfigReader(root)
	// A recipient's settings come before its alert's.
	settings := func(kind SetKind, owners ...*Element) (pairs Pairs) {
		for _, owner := range owners {
			pairs = r.blocks(owner, kind).Fill(pairs, func(rule *Rule) bool { return rule.Holds(&RuleInput{Now: now}) })
		}
		return pairs
	}
	var alerts []Alert
	for e := range r.section.Child("alerts").Named("alert") {
		recipients := slices.Collect(e.Named("recipient"))
		if len(recipients) == 0 {
			recipients = []*Element{nil}
		}
		for _, recipient := range recipients {
			meta := settings(MetaAttributes, recipient, e)
			alert := Alert{
				ID: cmp.Or(recipient.ID(), e.ID()), Path: e.Get("path"), Recipient: recipient.Get("value"),
				Variables:       settings(InstanceAttributes, recipient, e),
				Timeout:         cmp.Or(max(DurationOr(meta.Get("timeout"), 0), 0), 30*time.Second),
				TimestampFormat: cmp.Or(meta.Get("timestamp-format"), "%H:%M:%S.%06N"),
			}
			alert.readSelection(e.Child("select"))
			if BoolOr(meta.Get("enabled"), true) {
				alerts = append(alerts, alert)
			}
		}
	}
	return alerts
}

func (a *Alert) readSelection(selection *Element) {
	for e := range selection.Elements() {
		a.Kinds = append(a.Kinds, AlertKind(strings.TrimSuffix(strings.TrimPrefix(e.Name, "select_"), "s")))
		for attribute := range e.Named("attribute") {
			a.Attributes = append(a.Attributes, attribute.Get("name"))
		}
	}
	if len(a.Kinds) == 0 {
		a.Kinds = []AlertKind{AlertNode, AlertFencing, AlertResource}
	}
}
