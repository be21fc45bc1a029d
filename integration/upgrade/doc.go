// Package upgrade tests the step from the last build with format 1 of the store, on running clusters.
package upgrade
