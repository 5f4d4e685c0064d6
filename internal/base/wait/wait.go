// Package wait has sleeps that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For waits until d has passed, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
