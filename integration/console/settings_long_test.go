//go:build long

package console

import "systole/integration/browser"

// settingsFor returns every combination of size, theme and means of input.
func settingsFor(browser.Setting) (all []browser.Setting) {
	for i := range 8 {
		all = append(all, browser.Setting{Phone: i&1 != 0, Dark: i&2 != 0, Keyboard: i&4 != 0})
	}
	return all
}
