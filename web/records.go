package web

import (
	"cmp"
	"time"

	"systole/internal/api"
	"systole/ops/view"
)

// The number of entries that are returned of a log or of the audit trail.
const (
	defaultLast = 200
	maxLast     = 10000
)

// window selects the latest entries of a log, of the events or of the audit trail.
type window struct {
	Since time.Time `query:"since" doc:"Only the entries from this time on"`
	Last  uint64    `query:"last" doc:"Only this many of the newest; by default 200, and at most 10000"`
}

func (w window) last() int { return int(min(cmp.Or(w.Last, defaultLast), maxLast)) }

type logQuery struct {
	window
	Resource string `query:"resource"`
	Node     string `query:"node"`
	Action   string `query:"action" doc:"An action such as start, or probe"`
}

type auditQuery struct {
	window
	Routine bool `query:"routine" doc:"Include what resource agents and scripts did"`
}

func recordRoutes() []route {
	return []route{
		answering(get("/logs", "read-logs", "Read Systole's log and the agents' output, from all nodes"),
			func(r *request, in logQuery) (view.Logs, error) {
				filter := view.LogFilter{Resource: in.Resource, Node: in.Node, Action: in.Action, Since: in.Since, Last: in.last()}
				return view.ReadLogs(r.ctx, r.cluster, filter)
			}).costing(gathering),
		answering(get("/audit", "read-audit-trail", "Show who changed what, oldest first"),
			func(r *request, in auditQuery) ([]view.Act, error) {
				return view.Audit(r.ctx, r.cluster, api.AuditRequest{Since: in.Since, Last: in.last(), Routine: in.Routine})
			}).costing(waiting),
	}
}
