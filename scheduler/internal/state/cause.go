package state

// CauseKind says what sort of thing gave a score.
type CauseKind string

// The kinds of cause. Each comment says what [Cause.Detail] holds.
const (
	CauseLocation   CauseKind = "location"   // the constraint's id
	CauseColocation CauseKind = "colocation" // the id of the primary
	CauseDependent  CauseKind = "dependent"  // the id of the dependent
	CauseStickiness CauseKind = "stickiness"
	CauseFailure    CauseKind = "failure" // a phrase
	CauseTicket     CauseKind = "ticket"  // the ticket's id
	CauseHealth     CauseKind = "health"
	CauseCapacity   CauseKind = "capacity"
	CausePromotion  CauseKind = "promotion"
	CauseOption     CauseKind = "option" // NAME=VALUE, or a phrase
)

// Cause is the origin of a score.
type Cause struct {
	Kind   CauseKind `json:"kind"`
	Detail string    `json:"detail,omitempty"`
	// Rule says why the rule of a location constraint holds on a node, or does not.
	Rule string `json:"rule,omitempty"`
}

// ByOption returns a cause of the kind CauseOption.
func ByOption(detail string) Cause { return Cause{Kind: CauseOption, Detail: detail} }

// ByFailure returns a cause of the kind CauseFailure.
func ByFailure(detail string) Cause { return Cause{Kind: CauseFailure, Detail: detail} }

// String words a cause.
func (c Cause) String() string {
	switch c.Kind {
	case CauseLocation:
		if c.Rule != "" {
			return "location constraint " + c.Detail + ", " + c.Rule
		}
		return "location constraint " + c.Detail
	case CauseColocation:
		return "colocation with " + c.Detail
	case CauseDependent:
		return "the preferences of " + c.Detail + ", which is colocated with it"
	case CauseTicket:
		return "ticket " + c.Detail + " is not granted"
	case CauseHealth:
		return "the node's health"
	case CauseCapacity:
		return "too little capacity"
	case CausePromotion:
		return "the agent's promotion score"
	case CauseStickiness:
		return "stickiness"
	default:
		return c.Detail
	}
}

// Ban keeps a resource off a node, or off every node if Node is nil.
type Ban struct {
	Node  *Node
	Cause Cause
}
