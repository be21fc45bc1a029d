// Package migrate moves a running cluster from Pacemaker to Systole, and back,
// while its services keep running. It prints nothing.
//
// Both ways work alike. The manager that leaves is put in maintenance mode, so
// that it stops nothing; the one that arrives starts in maintenance mode, and
// probes to learn what runs. Probes cannot find transient attributes and tickets,
// so those are carried across: without its promotion score, a promoted instance
// would be demoted.
package migrate
