// Package mutants shows that the simulation can fail. It builds the product with one
// safeguard taken out at a time, and expects the matching promise to be reported broken.
package mutants
