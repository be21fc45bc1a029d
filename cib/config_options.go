package cib

import (
	"cmp"
	"strings"
	"time"
)

// QuorumPolicy says what a partition without quorum does with its resources.
type QuorumPolicy string

// The values of no-quorum-policy.
const (
	QuorumStop   QuorumPolicy = "stop"
	QuorumFreeze QuorumPolicy = "freeze"
	QuorumIgnore QuorumPolicy = "ignore"
	QuorumDemote QuorumPolicy = "demote"
	QuorumFence  QuorumPolicy = "fence"
)

// Strategy says how the capacity of nodes bears on placement.
type Strategy string

// The values of placement-strategy.
const (
	StrategyDefault     Strategy = "default"
	StrategyUtilization Strategy = "utilization"
	StrategyBalanced    Strategy = "balanced"
	StrategyMinimal     Strategy = "minimal"
)

// Health holds the scores of the colours that #health attributes can have.
type Health struct {
	// Tracked is false under node-health-strategy=none.
	Tracked                  bool
	Base, Green, Yellow, Red Score
}

// Options are the cluster options at one moment, with their defaults.
type Options struct {
	// Pairs are the options as written, those that Systole does not know included.
	Pairs       Pairs
	ClusterName string

	// Tolerance is how long a node may be silent before it is fenced.
	Tolerance time.Duration
	// DeadTime is how long a node that was never seen is waited for.
	DeadTime        time.Duration
	RecheckInterval time.Duration
	// PendingTimeout is how long a node may take to join before it is fenced; 0 is for ever.
	PendingTimeout time.Duration
	NoQuorum       QuorumPolicy

	Fencing, StartupFencing, ConcurrentFencing bool
	// FenceAction is TaskReboot or TaskOff.
	FenceAction          Task
	FenceTimeout         time.Duration
	PriorityFencingDelay time.Duration
	HaveWatchdog         bool
	// WatchdogTimeout is 0 if the watchdog does not count as fencing, and negative
	// if the timeout is to be derived from the watchdog's own.
	WatchdogTimeout time.Duration

	Symmetric, Maintenance, StopAll bool
	Probes                          bool
	StartFailureIsFatal             bool
	StopRemovedResources            bool
	CancelRemovedActions            bool
	ShutdownLock                    bool
	ShutdownLockLimit               time.Duration
	Strategy                        Strategy
	Health                          Health

	// The limits on actions at once. None applies at 0.
	BatchLimit, NodeActionLimit, MigrationLimit int
}

// Options resolves the cluster options. A value that cannot be read counts as unset.
func (c *Config) Options(now time.Time) Options {
	return ReadOptions(c.Properties.Fill(nil, func(rule *Rule) bool { return rule.Holds(&RuleInput{Now: now}) }))
}

// ReadOptions types the options, under the names of Pacemaker 2 or 3.
func ReadOptions(p Pairs) Options {
	fencing := func(name string) string { return cmp.Or(p.Get("fencing-"+name), p.Get("stonith-"+name)) }
	o := Options{
		Pairs:           p,
		ClusterName:     p.Get("cluster-name"),
		Tolerance:       cmp.Or(DurationOr(p.Get("tolerance"), 0), 3*time.Second),
		DeadTime:        DurationOr(p.Get("dc-deadtime"), 20*time.Second),
		PendingTimeout:  DurationOr(p.Get("node-pending-timeout"), 0),
		RecheckInterval: DurationOr(p.Get("cluster-recheck-interval"), 15*time.Minute),

		Fencing:              BoolOr(fencing("enabled"), true),
		StartupFencing:       BoolOr(p.Get("startup-fencing"), true),
		ConcurrentFencing:    BoolOr(p.Get("concurrent-fencing"), true),
		FenceAction:          TaskReboot,
		FenceTimeout:         DurationOr(fencing("timeout"), time.Minute),
		PriorityFencingDelay: DurationOr(p.Get("priority-fencing-delay"), 0),
		HaveWatchdog:         BoolOr(p.Get("have-watchdog"), false),
		WatchdogTimeout:      DurationOr(fencing("watchdog-timeout"), 0),

		Symmetric:            BoolOr(p.Get("symmetric-cluster"), true),
		Maintenance:          BoolOr(p.Get("maintenance-mode"), false),
		StopAll:              BoolOr(p.Get("stop-all-resources"), false),
		Probes:               BoolOr(p.Get("enable-startup-probes"), true),
		StartFailureIsFatal:  BoolOr(p.Get("start-failure-is-fatal"), true),
		StopRemovedResources: BoolOr(cmp.Or(p.Get("stop-removed-resources"), p.Get("stop-orphan-resources")), true),
		CancelRemovedActions: BoolOr(cmp.Or(p.Get("cancel-removed-actions"), p.Get("stop-orphan-actions")), true),
		ShutdownLock:         BoolOr(p.Get("shutdown-lock"), false),
		ShutdownLockLimit:    DurationOr(p.Get("shutdown-lock-limit"), 0),
		Strategy:             oneOf(p.Get("placement-strategy"), StrategyDefault, StrategyUtilization, StrategyBalanced, StrategyMinimal),
		Health:               readHealth(p),

		BatchLimit:      max(0, int(ScoreOr(p.Get("batch-limit"), 0))),
		NodeActionLimit: max(0, int(ScoreOr(p.Get("node-action-limit"), 0))),
		MigrationLimit:  max(0, int(ScoreOr(p.Get("migration-limit"), 0))),
	}
	if strings.HasPrefix(fencing("watchdog-timeout"), "-") {
		o.WatchdogTimeout = -1
	}
	if oneOf(fencing("action"), TaskReboot, TaskOff, "poweroff") != TaskReboot {
		o.FenceAction = TaskOff
	}
	o.NoQuorum = oneOf(p.Get("no-quorum-policy"), QuorumStop, QuorumFreeze, QuorumIgnore, QuorumDemote, QuorumFence, "suicide")
	if o.NoQuorum == "suicide" {
		o.NoQuorum = QuorumFence
	}
	if o.NoQuorum == QuorumFence && !o.Fencing {
		o.NoQuorum = QuorumStop
	}
	return o
}

func readHealth(p Pairs) Health {
	switch oneOf(p.Get("node-health-strategy"), "none", "migrate-on-red", "only-green", "progressive", "custom") {
	case "migrate-on-red":
		return Health{Tracked: true, Red: -Infinity}
	case "only-green":
		return Health{Tracked: true, Red: -Infinity, Yellow: -Infinity}
	case "progressive", "custom":
		return Health{
			Tracked: true,
			Base:    ScoreOr(p.Get("node-health-base"), 0),
			Green:   ScoreOr(p.Get("node-health-green"), 0),
			Yellow:  ScoreOr(p.Get("node-health-yellow"), 0),
			Red:     ScoreOr(p.Get("node-health-red"), -Infinity),
		}
	}
	return Health{}
}

// oneOf returns the choice that text spells, in any letter case, or else the first.
func oneOf[T ~string](text string, choices ...T) T {
	for _, choice := range choices {
		if strings.EqualFold(text, string(choice)) {
			return choice
		}
	}
	return choices[0]
}

// DurationOr reads a duration, or gives a default for one that is empty or unreadable.
func DurationOr(text string, otherwise time.Duration) time.Duration {
	if text == "" {
		return otherwise
	}
	value, err := ParseDuration(text)
	if err != nil {
		return otherwise
	}
	return value
}

// ScoreOr reads a score, or gives a default for one that is empty or unreadable.
func ScoreOr(text string, otherwise Score) Score {
	if text == "" {
		return otherwise
	}
	value, err := ParseScore(text)
	if err != nil {
		return otherwise
	}
	return value
}
