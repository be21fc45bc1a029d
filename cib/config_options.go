package cib

import (
	"cmp"
	"slices"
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
	// readAt is when the date rules were evaluated, and is zero if the options have none.
	// nextChange is when one of them may next change its result, and is zero for never.
	readAt, nextChange time.Time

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

	// Stop is not empty from "cluster stop" to "cluster start". StopAll and Fencing take it into account.
	Stop StopPhase

	// The limits on actions at once. None applies at 0.
	BatchLimit, NodeActionLimit, MigrationLimit int
}

// Options resolves the cluster options. A value that cannot be read counts as unset.
func (c *Config) Options(now time.Time) Options {
	in := &RuleInput{Now: now}
	options := ReadOptions(c.Properties.Fill(nil, func(rule *Rule) bool { return rule.Holds(in) }))
	if slices.ContainsFunc(c.Properties, func(b Block) bool { return b.Rule != nil && b.Rule.ReadsTime() }) {
		options.readAt, options.nextChange = now.Round(0), in.NextChange
	}
	return options
}

// OutdatedAt reports whether a date rule may have changed the options by now, or the clock was set back past their reading.
func (o *Options) OutdatedAt(now time.Time) bool {
	return now.Before(o.readAt) || !o.nextChange.IsZero() && !now.Before(o.nextChange)
}

// clusterValues reads cluster options by their names in [ClusterOptions], which supplies their aliases and defaults.
type clusterValues Pairs

func (v clusterValues) text(name string) string { return ClusterOptions.Written(Pairs(v), name) }

func clusterDefault(name string) string {
	option, _ := ClusterOptions.Find(name)
	return option.Default
}

func (v clusterValues) boolean(name string) bool {
	return BoolOr(v.text(name), BoolOr(clusterDefault(name), false))
}

func (v clusterValues) duration(name string) time.Duration {
	return DurationOr(v.text(name), DurationOr(clusterDefault(name), 0))
}

func (v clusterValues) score(name string) Score {
	return ScoreOr(v.text(name), ScoreOr(clusterDefault(name), 0))
}

// limit reads a limit on actions, for which 0 and negative numbers mean none.
func (v clusterValues) limit(name string) int { return max(0, int(v.score(name))) }

// ReadOptions types the options, under the names of Pacemaker 2 or 3.
func ReadOptions(pairs Pairs) Options {
	v := clusterValues(pairs)
	o := Options{
		Pairs:           pairs,
		ClusterName:     v.text("cluster-name"),
		Tolerance:       cmp.Or(v.duration("tolerance"), DurationOr(clusterDefault("tolerance"), 0)),
		DeadTime:        v.duration("dc-deadtime"),
		PendingTimeout:  v.duration("node-pending-timeout"),
		RecheckInterval: v.duration("cluster-recheck-interval"),

		Fencing:              v.boolean("stonith-enabled"),
		StartupFencing:       v.boolean("startup-fencing"),
		ConcurrentFencing:    v.boolean("concurrent-fencing"),
		FenceAction:          TaskReboot,
		FenceTimeout:         v.duration("stonith-timeout"),
		PriorityFencingDelay: v.duration("priority-fencing-delay"),
		HaveWatchdog:         v.boolean("have-watchdog"),
		WatchdogTimeout:      v.duration("stonith-watchdog-timeout"),

		Symmetric:            v.boolean("symmetric-cluster"),
		Maintenance:          v.boolean("maintenance-mode"),
		StopAll:              v.boolean("stop-all-resources"),
		Probes:               v.boolean("enable-startup-probes"),
		StartFailureIsFatal:  v.boolean("start-failure-is-fatal"),
		StopRemovedResources: v.boolean("stop-orphan-resources"),
		CancelRemovedActions: v.boolean("stop-orphan-actions"),
		ShutdownLock:         v.boolean("shutdown-lock"),
		ShutdownLockLimit:    v.duration("shutdown-lock-limit"),
		Strategy: oneOf(v.text("placement-strategy"), StrategyDefault,
			StrategyUtilization, StrategyBalanced, StrategyMinimal),
		Health: v.health(),

		BatchLimit:      v.limit("batch-limit"),
		NodeActionLimit: v.limit("node-action-limit"),
		MigrationLimit:  v.limit("migration-limit"),
	}
	if strings.HasPrefix(v.text("stonith-watchdog-timeout"), "-") {
		o.WatchdogTimeout = -1
	}
	if oneOf(v.text("stonith-action"), TaskReboot, TaskOff, "poweroff") != TaskReboot {
		o.FenceAction = TaskOff
	}
	o.NoQuorum = oneOf(v.text("no-quorum-policy"), QuorumStop, QuorumFreeze, QuorumIgnore, QuorumDemote, QuorumFence, "suicide")
	if o.NoQuorum == "suicide" {
		o.NoQuorum = QuorumFence
	}
	if o.NoQuorum == QuorumFence && !o.Fencing {
		o.NoQuorum = QuorumStop
	}
	o.applyStop()
	return o
}

func (v clusterValues) health() Health {
	switch oneOf(v.text("node-health-strategy"), "none", "migrate-on-red", "only-green", "progressive", "custom") {
	case "migrate-on-red":
		return Health{Tracked: true, Red: -Infinity}
	case "only-green":
		return Health{Tracked: true, Red: -Infinity, Yellow: -Infinity}
	case "progressive", "custom":
		return Health{
			Tracked: true,
			Base:    v.score("node-health-base"),
			Green:   v.score("node-health-green"),
			Yellow:  v.score("node-health-yellow"),
			Red:     v.score("node-health-red"),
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
