package api

import (
	"context"
	"time"
)

// Audit returns the audit trail, oldest first. No method clears it.
var Audit = Method[AuditRequest, []Act]{"audit", RightAdmin, ElectedOrHere, true}

// AuditRequest selects entries of the audit trail.
type AuditRequest struct {
	// After leaves out the entries up to that Sequence, and Since leaves out those before that time.
	After uint64
	Since time.Time
	// Routine includes the entries of resource agents and scripts.
	Routine bool
	// Last keeps only that many of the newest, or all for 0.
	Last int
}

// MaxReason bounds the reason for a change, in bytes.
const MaxReason = 500

// Origin is what the calling program knows about who is behind a call. It goes into the audit
// trail beside the [Caller], and is never used to decide what the call may do.
type Origin struct {
	// Person is the user who became the caller's user, for example through sudo.
	Person string
	// Token names the token with which a client of the HTTP API logged in, and Address is that client's network address.
	Token, Address string
	// Resource is set if that resource's agent makes the call.
	Resource string
	// Program is the tool or face that was used, such as "systole", "cibadmin" or "http".
	Program string
	// Reason is why the change is made, in the admin's words.
	Reason string
}

type originKey struct{}

// WithOrigin returns a context whose calls carry an origin. A handler's context has the origin of its call.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OriginOf returns the origin that a context carries, or the zero one.
func OriginOf(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}

// Act is one entry of the audit trail: a command that changed the cluster.
type Act struct {
	// Sequence numbers the acts. ID is random, and lets the ledger recognise an act that is proposed twice.
	Sequence uint64
	ID       string
	At       time.Time
	// User made the call on Node.
	User, Node string
	Origin     Origin
	// What says what was done. It holds no secret.
	What string
	// Revision is the revision of the configuration that the act made, or 0.
	Revision uint64
	// Routine is true for an act of a resource agent or a script. Such acts have a
	// limit of their own, so that they never displace an admin's.
	Routine bool
	// Steers is true if the act may make the cluster start, stop or move resources.
	Steers bool
}

// Actor says who acted: "root", "alice (as root)", "token deploy" or "the agent of db".
func (a Act) Actor() string {
	switch origin := a.Origin; {
	case origin.Token != "":
		return "token " + origin.Token
	case origin.Resource != "":
		return "the agent of " + origin.Resource
	case origin.Person != "" && origin.Person != a.User:
		return origin.Person + " (as " + a.User + ")"
	}
	return a.User
}

// String describes an act in one line, without its time.
func (a Act) String() string {
	text := a.Actor() + " on " + a.Node + ": " + a.What
	if a.Origin.Reason != "" {
		text += "; reason: " + a.Origin.Reason
	}
	return text
}

// believable returns the part of a local call's origin that its caller may claim. Only a caller
// with the right of an admin may say that it acts for someone else. Any caller may claim to be a
// resource agent when it sets an attribute, since such calls are not recorded.
func believable(call Call) Origin {
	if call.Caller.Right == RightAdmin {
		return call.Origin
	}
	origin := Origin{Program: call.Origin.Program, Reason: call.Origin.Reason}
	if call.Method == SetAttribute.Name {
		origin.Resource = call.Origin.Resource
	}
	return origin
}
