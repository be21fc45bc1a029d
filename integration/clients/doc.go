// Package clients tests Systole with the programs that people already have, all
// unmodified: pcs, crmsh, and Debian's resource agents.
package clients
