package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"systole/ops/view"
)

// beatInterval is the longest time between two messages of a stream.
const beatInterval = 500 * time.Millisecond

// Message is the data of one server-sent event.
type Message struct {
	State  *State       `json:"state,omitempty" doc:"It is there first, and whenever it has changed"`
	Events []view.Event `json:"events,omitempty" doc:"The recent events first, and then each new one"`
	Age    int64        `json:"age_ms" doc:"How long ago the cluster was last read, or -1 if it has yet to be"`
	Error  string       `json:"error,omitempty" doc:"Why it cannot be read now"`
}

func streamRoute() route {
	op := get(
		"/stream",
		"follow-cluster",
		"Follow the state and the events, as server-sent events. One comes at least twice a second",
	)
	stream := answering(op, follow).costing(waiting).replying("text/event-stream")
	stream.output = reflect.TypeFor[Message]()
	return stream
}

func follow(r *request, _ none) (written, error) {
	watcher, leave := r.server.watch(r.token)
	defer leave()
	r.writer.Header().Set("Content-Type", "text/event-stream")
	r.writer.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx, as a proxy, holds the messages back.
	var sent cursor
	for checked := time.Now(); ; {
		seen := watcher.latest.Load()
		if send(r.writer, sent.advance(seen)) != nil {
			return written{}, nil
		}
		select {
		case <-r.ctx.Done():
			return written{}, nil
		case <-seen.outdated:
		case <-time.After(beatInterval):
		}
		// A token that is revoked or expires loses its streams too.
		if time.Since(checked) > beatInterval {
			if _, err := r.server.authenticate(r.http); err != nil {
				return written{}, nil
			}
			checked = time.Now()
		}
	}
}

// cursor records how much has been sent on a stream.
type cursor struct{ version, timelines, sequence uint64 }

// advance returns what a sighting has that the stream has not been sent, and records it as sent.
func (c *cursor) advance(seen *sighting) Message {
	message := Message{Age: -1}
	if seen.version > 0 {
		message.Age = time.Since(seen.at).Milliseconds()
	}
	if seen.err != nil {
		message.Error = seen.err.Error()
	}
	if seen.version > c.version {
		message.State, c.version = new(seen.since(c.version)), seen.version
	}
	if seen.timelines != c.timelines {
		c.timelines, c.sequence = seen.timelines, 0
	}
	first, _ := slices.BinarySearchFunc(seen.events, c.sequence+1, func(e view.Event, wanted uint64) int {
		return cmp.Compare(e.Sequence, wanted)
	})
	message.Events = seen.events[first:]
	if len(message.Events) > 0 {
		c.sequence = seen.events[len(seen.events)-1].Sequence
	}
	return message
}

func send(w http.ResponseWriter, message Message) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	allowWriting(w)
	if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
