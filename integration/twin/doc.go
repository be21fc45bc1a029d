// Package twin runs Systole and Debian's Pacemaker side by side, through the same
// admin commands and agent failures. After each step it compares the calls that the
// agents got, with their parameters, and the roles and fail counts that resulted.
//
// A few fixed journeys run with the other tests; "make twin" runs the seeded campaign.
// Each difference that is meant is in explain_test.go, and in docs/pacemaker.md.
package twin
