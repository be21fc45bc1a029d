package executor

import (
	"errors"
	"fmt"

	"systole/cib"
)

// ErrDetached is the refusal of an attachment that is superseded or closed, or
// whose executor has ended.
var ErrDetached = errors.New("the executor no longer takes orders from this source")

// maxQueue bounds the orders that wait for one resource.
const maxQueue = 256

// Attachment is the one source of orders that an executor obeys.
type Attachment struct {
	executor   *Executor
	sink       func(cib.Update)
	superseded chan struct{}
}

// Attach makes the caller the source of orders, in place of any other, and returns
// the executor's state. Every later change is passed to sink, in order, and perhaps
// before Attach has returned. sink must neither block nor call the executor.
//
// A stamp that is not above all earlier ones is refused with cib.ErrStale,
// unless its term is 0.
func (e *Executor) Attach(stamp cib.Stamp, sink func(cib.Update)) (*Attachment, cib.Report, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.phase == ended {
		return nil, cib.Report{}, ErrDetached
	}
	floor, err := e.floor.Raise(stamp)
	if err != nil {
		return nil, cib.Report{}, err
	}
	e.floor = floor
	e.journal.writeHeader(floor)
	e.detach()
	e.attached = &Attachment{executor: e, sink: sink, superseded: make(chan struct{})}
	return e.attached, e.report(), nil
}

func (e *Executor) detach() {
	if e.attached != nil {
		close(e.attached.superseded)
		e.attached = nil
	}
}

// Submit accepts all of the orders or none. Their stamps must rise, and lie above
// the attachment's. Each accepted order ends in one Finished update.
//
// A resource's orders run one after another. An order's timeout counts from its
// turn and after its start_delay, and is overrun by a second at most.
func (a *Attachment) Submit(orders []cib.Order) error {
	e := a.executor
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.attached != a {
		return ErrDetached
	}
	floor := e.floor
	for i := range orders {
		var err error
		if floor, err = floor.Raise(orders[i].Stamp); err != nil {
			return err
		}
		if err := e.admissible(&orders[i].Action); err != nil {
			return err
		}
	}
	e.floor = floor
	e.journal.writeHeader(floor)
	for _, order := range orders {
		r := e.resource(order.Action.Resource)
		r.queue = append(r.queue, &job{Order: order})
		e.note(r)
		r.hurryMonitor(&order.Action)
		e.wake(r)
	}
	return nil
}

func (e *Executor) admissible(a *cib.Action) error {
	switch a.Kind {
	case cib.ActionRun, cib.ActionCancel, cib.ActionForget, cib.ActionClearFailures, cib.ActionFail:
	default:
		return fmt.Errorf("an executor cannot carry out %q, an action of kind %d", a.Task, a.Kind)
	}
	if a.Resource == "" {
		return fmt.Errorf("the order to %s names no resource", a.Task)
	}
	if r := e.resources[a.Resource]; r != nil && len(r.queue) >= maxQueue {
		return fmt.Errorf("%s already has %d orders waiting on %s", a.Resource, len(r.queue), e.config.Node)
	}
	return nil
}

// Superseded is closed once the attachment is no longer the source of orders.
// Its sink is not called after that.
func (a *Attachment) Superseded() <-chan struct{} { return a.superseded }

// Close gives the attachment up. Its accepted orders are still carried out.
func (a *Attachment) Close() {
	a.executor.mu.Lock()
	defer a.executor.mu.Unlock()
	if a.executor.attached == a {
		a.executor.detach()
	}
}

func (e *Executor) publish(update cib.Update) {
	if e.attached != nil {
		e.attached.sink(update)
	}
}
