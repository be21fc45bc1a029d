//go:build !long

package console

import "systole/integration/browser"

// settingsFor returns only a test's usual setting. Between them the tests have each size, theme and means of input.
func settingsFor(usual browser.Setting) []browser.Setting { return []browser.Setting{usual} }
