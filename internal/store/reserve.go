package store

import "context"

type reserveKey struct{}

// WithReserve returns a context under which a store calls reserve before it loads that many bytes into
// memory. If reserve fails, so does the load, with the same error.
func WithReserve(ctx context.Context, reserve func(bytes int64) error) context.Context {
	return context.WithValue(ctx, reserveKey{}, reserve)
}

// Reserve calls the function from [WithReserve], if the context has one.
func Reserve(ctx context.Context, bytes int64) error {
	if reserve, ok := ctx.Value(reserveKey{}).(func(int64) error); ok {
		return reserve(bytes)
	}
	return nil
}
