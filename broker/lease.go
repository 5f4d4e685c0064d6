package broker

import (
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// A lease is one grant during one run.
type lease struct {
	*grant
	run *Run

	// minting is held by whoever uses credential. It is a channel so that waiting can be given up.
	minting    chan struct{}
	credential *minted

	budgets map[*route]*budget // Under nil, the grant's own.
	// ended is why the grant takes no more calls.
	ended *apicall.Error
	// pausedUntil holds back every call, once the API has asked for a pause.
	pausedUntil time.Time
	pauses      int
}

func newLease(r *Run, g *grant) *lease {
	return &lease{grant: g, run: r, minting: make(chan struct{}, 1), budgets: map[*route]*budget{}}
}

func (l *lease) end(why *apicall.Error) *apicall.Error {
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	l.ended = why
	return why
}

func (l *lease) state() (ended *apicall.Error, pausedUntil time.Time, secrets traces) {
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	return l.ended, l.pausedUntil, l.run.secrets
}

// mint returns the credential header's value. The minter is asked once, even if it fails.
func (l *lease) mint(ctx context.Context) (string, *apicall.Error) {
	select {
	case l.minting <- struct{}{}:
		defer func() { <-l.minting }()
	case <-ctx.Done():
		return "", stopped(ctx)
	}
	if ended, _, _ := l.state(); ended != nil {
		return "", ended
	}
	if l.credential == nil {
		credential, err := l.Credential.mint(withTokenClient(ctx, l.transport), l.name, l.run.use)
		if err != nil {
			l.run.broker.logger.WarnContext(ctx, "a credential could not be minted", "grant", l.name, "request", l.run.use.RequestID, "error", err)
			return "", l.end(apicall.Fail(apicall.CodeCredential, "the credential of the grant %s could not be made: the operator's log says why", l.name))
		}
		l.credential = &credential
		l.run.mu.Lock()
		defer l.run.mu.Unlock()
		l.run.secrets = append(l.run.secrets, credential.traces...)
	}
	return l.credential.value, nil
}

// pause backs off for as long as the API asked, or else for twice as long as last time.
func (l *lease) pause(asked time.Duration) (until time.Time) {
	const first = 100 * time.Millisecond
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	now := time.Now()
	if now.After(l.pausedUntil) { // Calls that were in flight together count as one.
		l.pauses++
	}
	if asked == 0 {
		asked = min(first<<min(max(l.pauses-1, 0), 8), maxBackoff)
	}
	if until := now.Add(asked); until.After(l.pausedUntil) {
		l.pausedUntil = until
	}
	return l.pausedUntil
}

func (l *lease) recovered() {
	l.run.mu.Lock()
	defer l.run.mu.Unlock()
	l.pauses = 0
}
