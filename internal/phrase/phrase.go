// Package phrase has what both command lines use to word their output.
package phrase

// Either returns one of two texts.
func Either(holds bool, yes, no string) string {
	if holds {
		return yes
	}
	return no
}

// Labelled returns the label and the value, or nothing if the value is empty.
func Labelled(label, value string) string { return Either(value == "", "", label+value) }
