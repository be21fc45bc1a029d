package testenv

import (
	"strings"

	"systole/cib"
)

// FenceDevice makes a device from its agent's name without "fence_", and parameters that "|" parts.
func FenceDevice(id, description string) cib.FenceDevice {
	agent, params, _ := strings.Cut(description, " ")
	device := cib.FenceDevice{ID: id, Agent: cib.Agent{Class: "stonith", Type: "fence_" + agent}}
	for param := range strings.SplitSeq(params, "|") {
		if name, value, found := strings.Cut(param, "="); found {
			device.Params = append(device.Params, cib.Pair{Name: name, Value: value})
		}
	}
	return device
}
