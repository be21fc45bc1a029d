package admin

import (
	"context"
	"fmt"
	"strconv"

	"github.com/docker/go-units"

	"systole/ops/view"
)

// shownStatus is what "systole status" shows. Usage is nil unless it was asked for.
type shownStatus struct {
	view.Overview
	Usage *view.Usage `json:"usage,omitempty"`
}

func (a *app) readStatus(ctx context.Context, withUsage bool) (shownStatus, error) {
	cluster, err := a.view(ctx)
	if err != nil {
		return shownStatus{}, err
	}
	status := shownStatus{Overview: cluster.Overview()}
	if withUsage {
		usage, err := view.ReadUsage(ctx, a.cluster())
		if err != nil {
			return status, err
		}
		status.Usage = &usage
	}
	return status, nil
}

func (p *printer) statusAndUsage(status shownStatus, rows int) {
	p.status(status.Overview, rows)
	if status.Usage == nil {
		return
	}
	p.line("\n%s", p.bold("Usage"))
	table := [][]string{p.heading("RESOURCE", "NODE", "PROCESSES", "MEMORY", "CPU TIME")}
	for _, u := range status.Usage.Resources {
		table = append(table, []string{
			u.Resource, u.Node, strconv.Itoa(u.Processes), units.BytesSize(float64(u.MemoryBytes)), fmt.Sprintf("%.2fs", u.CPUSeconds),
		})
	}
	if len(status.Usage.Resources) == 0 {
		p.line("  No OCF or LSB resource has a process in a cgroup of its own.")
	} else {
		p.table("  ", table)
	}
	for _, silent := range status.Usage.Missing {
		p.line("  %s did not answer: %s", silent.Node, silent.Error)
	}
}
