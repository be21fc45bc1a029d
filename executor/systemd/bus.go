package systemd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"

	"systole/internal/wake"
)

const (
	// callTimeout bounds one call, whose answer a re-executed systemd may never send.
	callTimeout = 5 * time.Second
	retryPause  = 50 * time.Millisecond
)

// bus is a connection to systemd that is made when it is first needed, and again
// whenever it is lost.
type bus struct {
	// changes receives the signals about units, and overflow word of any dropped.
	changes  chan *dbus.PropertiesUpdate
	overflow chan error
	// connected receives word of each new connection.
	connected chan struct{}
	// reloading is held by whoever may reload systemd.
	reloading chan struct{}

	mu   sync.Mutex
	conn *dbus.Conn
}

func newBus() *bus {
	return &bus{
		changes: make(chan *dbus.PropertiesUpdate, 1024), overflow: make(chan error, 1),
		connected: make(chan struct{}, 1), reloading: make(chan struct{}, 1),
	}
}

func (b *bus) connection(ctx context.Context) (*dbus.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn != nil && b.conn.Connected() {
		return b.conn, nil
	}
	b.closeLocked()
	// The connection lives as long as its context, so ours bounds only the dialling.
	life, abort := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, abort)()
	conn, err := dbus.NewWithContext(life)
	if err != nil {
		abort()
		return nil, err
	}
	conn.SetPropertiesSubscriber(b.changes, b.overflow)
	if err := conn.Subscribe(); err != nil {
		conn.Close()
		abort()
		return nil, err
	}
	b.conn = conn
	wake.Nudge(b.connected)
	return conn, nil
}

func (b *bus) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closeLocked()
}

func (b *bus) closeLocked() {
	if b.conn != nil {
		b.conn.Close()
		b.conn = nil
	}
}

// call asks systemd until it answers or ctx ends. The request must be safe to repeat.
func (b *bus) call(ctx context.Context, request func(context.Context, *dbus.Conn) error) error {
	for limit := callTimeout; ; {
		attempt, cancel := context.WithTimeout(ctx, limit)
		conn, err := b.connection(attempt)
		if err == nil {
			err = request(attempt, conn)
		}
		if attempt.Err() != nil {
			limit *= 2 // it may only be slow
		}
		cancel()
		if err == nil || isAnswer(err) {
			return err
		}
		if !wake.After(ctx, retryPause) {
			return fmt.Errorf("systemd did not answer: %w", err)
		}
	}
}

// isAnswer tells systemd's own refusal from a failure to reach it.
func isAnswer(err error) bool {
	var refusal godbus.Error
	if !errors.As(err, &refusal) {
		return false
	}
	switch strings.TrimPrefix(refusal.Name, "org.freedesktop.DBus.Error.") {
	case "AccessDenied", "InteractiveAuthorizationRequired", "InvalidArgs", "FileNotFound":
		return true
	}
	return strings.HasPrefix(refusal.Name, "org.freedesktop.systemd1.")
}

// isInvalidName reports whether systemd refused a name that no unit can have.
func isInvalidName(err error) bool {
	var refusal godbus.Error
	return errors.As(err, &refusal) && refusal.Name == "org.freedesktop.DBus.Error.InvalidArgs"
}
