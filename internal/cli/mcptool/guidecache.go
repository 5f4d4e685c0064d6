package mcptool

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// describeWait is short because a client waits for the list of tools, even if the daemon hangs.
	describeWait = 5 * time.Second
	// guideLifetime makes the server ask again, because the daemon may be restarted with other settings.
	guideLifetime = time.Minute
)

// A guideCache holds the guide that was made from the backend's latest description.
type guideCache struct {
	mu   sync.Mutex
	last guide
	// madeAt is zero until the backend has answered once.
	madeAt time.Time
}

// get returns the guide, and asks the backend again if it is old. If the backend does not answer, get
// returns the last guide or the general one, and leaves it to a call of the tool to report the cause.
func (c *guideCache) get(ctx context.Context, config *Config) guide {
	ctx, cancel := context.WithTimeout(ctx, describeWait)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.madeAt.IsZero() {
		c.last = generalGuide()
	} else if time.Since(c.madeAt) < guideLifetime {
		return c.last
	}

	desc, offered, err := config.Backend.describe(ctx)
	if err != nil {
		config.Logger.Warn("the daemon did not describe itself", "error", err)
		return c.last
	}
	if check.Floor(&desc, config.MinimumIsolation) != nil {
		config.Logger.Warn("the provider is below the floor, so every call will be refused. "+config.floorAdvice(), "isolation", desc.Isolation)
	}
	if !slices.Contains(desc.Languages, config.DefaultLanguage) {
		config.Logger.Warn("the provider lacks the default language, so a call that names none will be refused", "language", config.DefaultLanguage)
	}
	if config.Timeout > 0 {
		desc.Limits.DefaultTimeout = config.Timeout
	}
	c.last = newGuide(&desc, usableGrants(config, offered))
	c.madeAt = time.Now()
	return c.last
}

// usableGrants returns the configured grants that the backend offers to sessions, and logs the others.
func usableGrants(config *Config, offered []sandbox.Grant) []sandbox.Grant {
	var grants []sandbox.Grant
	for _, name := range config.Grants {
		i := slices.IndexFunc(offered, func(g sandbox.Grant) bool { return g.Name == name && g.AllowInSessions })
		if i < 0 {
			config.Logger.Warn("a grant is not this caller's or lacks allow_in_sessions, so every call will be refused", "grant", name)
			continue
		}
		grants = append(grants, offered[i])
	}
	return grants
}
