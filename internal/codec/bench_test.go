package codec_test

import (
	"fmt"
	"testing"
	"time"

	"systole/cib"
	"systole/internal/api"
	"systole/internal/codec"
)

func benchmark[T any](b *testing.B, value T) {
	encoded, err := codec.Marshal(value)
	if err != nil {
		b.Fatal(err)
	}
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			_, _ = codec.Marshal(value)
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			_, _ = codec.Unmarshal[T](encoded)
		}
	})
}

var agent = cib.Agent{Class: "ocf", Provider: "heartbeat", Type: "IPaddr2"}

func BenchmarkOrder(b *testing.B) {
	benchmark(b, cib.Order{Action: cib.Action{
		Resource: "web", Node: "n1", Agent: agent, Task: cib.TaskStart, Timeout: 20 * time.Second,
		Params: cib.Pairs{{Name: "ip", Value: "192.0.2.10"}}, Meta: cib.Pairs{{Name: "on_node", Value: "n1"}},
	}})
}

func BenchmarkStatusOfAThousandResources(b *testing.B) {
	var node cib.NodeState
	for i := range 1000 {
		node.Resources = append(node.Resources, cib.History{ID: fmt.Sprint("web", i), Agent: agent, Operations: []cib.Operation{
			{Task: cib.TaskStart}, {Task: cib.TaskMonitor, Interval: time.Minute},
		}})
	}
	benchmark(b, api.Snapshot{Status: cib.Status{Nodes: []cib.NodeState{node}}})
}
