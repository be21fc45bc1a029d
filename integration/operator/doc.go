// Package operator tests what a person does with a running cluster: the demo, the
// commands, the manual's first steps, the dashboard, and finding the cause of trouble.
package operator
