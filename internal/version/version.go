// Package version says which build this is.
package version

// Number is the release. Packages set it at link time.
var Number = "0.1.0"
