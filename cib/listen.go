package cib

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// WebListen is the cluster option that has each controller serve the HTTP API and the console.
const WebListen = "web-listen"

// ListenAddress reads [ADDRESS:]PORT into the form that package net takes. A port alone stands for every address.
func ListenAddress(text string) (string, error) {
	text = strings.TrimSpace(text)
	if port, err := strconv.ParseUint(strings.TrimPrefix(text, ":"), 10, 16); err == nil && port > 0 {
		return fmt.Sprint(":", port), nil
	}
	if address, err := netip.ParseAddrPort(text); err == nil && address.Port() > 0 {
		return address.String(), nil
	}
	return "", fmt.Errorf("%s is %q, but must be a port such as 5480, or a numeric ADDRESS:PORT", WebListen, text)
}
