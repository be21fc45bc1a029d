package executor

import (
	"slices"
	"sync"

	"systole/cib"
	"systole/executor/secrets"
)

// secretMemory has the value that each secret of an active resource had when it was
// last read. An admin who removes a resource or a secret deletes the file before
// the resource has stopped. The values are never written anywhere.
type secretMemory struct {
	mu     sync.Mutex
	values map[string]cib.Pairs
}

// expand is [secrets.Expand], except that an action that winds a resource down gets
// the remembered value of a secret that can no longer be read.
func (m *secretMemory) expand(a *cib.Action) (params cib.Pairs, values []string, err error) {
	params, values, err = secrets.Expand(a.Resource, a.Params)
	if err == nil && len(values) == 0 {
		return params, nil, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		read := slices.DeleteFunc(slices.Clone(params), func(p cib.Pair) bool { return a.Params.Get(p.Name) != cib.KeptOnNode })
		if m.values == nil {
			m.values = map[string]cib.Pairs{}
		}
		m.values[a.Resource] = read.Fill(m.values[a.Resource])
		return params, values, nil
	}
	if a.Task != cib.TaskStop && a.Task != cib.TaskDemote && a.Task != cib.TaskNotify {
		return params, values, err
	}
	for i, p := range params {
		if value, known := m.values[a.Resource].Lookup(p.Name); known && p.Value == cib.KeptOnNode {
			params[i].Value, values = value, append(values, value)
		}
	}
	if slices.ContainsFunc(params, func(p cib.Pair) bool { return p.Value == cib.KeptOnNode }) {
		return params, values, err
	}
	return params, values, nil
}

func (m *secretMemory) forget(resource string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, resource)
}
