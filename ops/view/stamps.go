package view

import "context"

type stampsKey struct{}

// WithStamps returns a context in which [Read] sets [Cluster.Stamps].
func WithStamps(ctx context.Context) context.Context {
	return context.WithValue(ctx, stampsKey{}, true)
}

func wantsStamps(ctx context.Context) bool { return ctx.Value(stampsKey{}) != nil }
