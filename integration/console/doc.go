// Package console tests the web face on real clusters: the HTTP API, its tokens, the
// native commands from another machine, and the console in a browser.
package console
