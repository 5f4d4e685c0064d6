package broker

import (
	"context"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// An activeGrant is a grant together with what one run has made of it: its credential, the budgets
// spent, and whether it is paused or has ended.
type activeGrant struct {
	*grant
	run *Run
	// bound has the run's values for the grant's Bind.
	bound binding

	// minting is the lock on credential. It is a channel so that a call can give up waiting for it.
	minting chan struct{}
	// credential is nil until the first call mints it.
	credential *minted

	// The fields below are guarded by run.mu.

	// budgets has each route's budget, and the grant's own under the key nil.
	budgets map[*route]*budget
	// ended, once set, is the failure that every later call gets.
	ended *apicall.Error
	// pausedUntil holds back every call, once the API has asked for a pause.
	pausedUntil time.Time
	// pauses counts the pauses since the API last answered without asking for one.
	pauses int
}

func newActiveGrant(r *Run, g *grant, bound binding) *activeGrant {
	return &activeGrant{
		grant:   g,
		run:     r,
		bound:   bound,
		minting: make(chan struct{}, 1),
		budgets: map[*route]*budget{},
	}
}

// end withdraws the grant from this run, and returns why.
func (g *activeGrant) end(why *apicall.Error) *apicall.Error {
	g.run.mu.Lock()
	defer g.run.mu.Unlock()
	g.ended = why
	return why
}

// endForEcho ends the grant because an answer held a credential. Blanking the secret instead would tell the
// code where it stood, and so let it test guesses.
func (g *activeGrant) endForEcho(ctx context.Context) *apicall.Error {
	g.run.broker.logger.WarnContext(ctx, "an API echoed a credential", "grant", g.name, "request", g.run.use.RequestID)
	return g.end(apicall.Fail(apicall.CodeCredential,
		"an answer held a credential, so it was withheld, and the grant %s has ended for this run", g.name))
}

// state reads the fields that run.mu guards. The secrets are those of all the run's grants.
func (g *activeGrant) state() (ended *apicall.Error, pausedUntil time.Time, secrets secretForms) {
	g.run.mu.Lock()
	defer g.run.mu.Unlock()
	return g.ended, g.pausedUntil, g.run.knownSecrets()
}

// mint returns the value of the credential's header, which is empty if the grant has none. The minter is asked
// only once in a run: if it fails, the grant ends.
func (g *activeGrant) mint(ctx context.Context) (string, *apicall.Error) {
	select {
	case g.minting <- struct{}{}:
		defer func() { <-g.minting }()
	case <-ctx.Done():
		return "", contextFailure(ctx)
	}
	if ended, _, _ := g.state(); ended != nil {
		return "", ended
	}
	if g.credential == nil {
		credential, err := g.Credential.mint(withTokenClient(ctx, g.transport), g.name, g.run.use, g.bound.claims)
		if err != nil {
			g.run.broker.logger.WarnContext(ctx, "a credential could not be minted", "grant", g.name, "request", g.run.use.RequestID, "error", err)
			return "", g.end(apicall.Fail(apicall.CodeCredential, "the credential of the grant %s could not be made: the operator's log says why", g.name))
		}
		g.credential = &credential
		g.run.mu.Lock()
		defer g.run.mu.Unlock()
		g.run.secrets = g.run.knownSecrets().with(credential.forms)
	}
	return g.credential.value, nil
}

// credentialRefused notes that the API answered 401 to a call that had the credential.
func (g *activeGrant) credentialRefused() {
	if cache, ok := g.Credential.Minter.(*tokenCache); ok {
		cache.forget(g.credential.secret)
	}
}

// pause holds back the grant's calls for as long as the API asked. If it named no time, each pause is twice as
// long as the one before.
func (g *activeGrant) pause(asked time.Duration) (until time.Time) {
	const first = 100 * time.Millisecond
	g.run.mu.Lock()
	defer g.run.mu.Unlock()
	now := time.Now()
	// Calls that were in flight together are all turned away together, which counts as one pause.
	if now.After(g.pausedUntil) {
		g.pauses++
	}
	if asked == 0 {
		doublings := min(max(g.pauses-1, 0), 8)
		asked = min(first<<doublings, maxBackoff)
	}
	if until := now.Add(asked); until.After(g.pausedUntil) {
		g.pausedUntil = until
	}
	return g.pausedUntil
}

func (g *activeGrant) resetBackoff() {
	g.run.mu.Lock()
	defer g.run.mu.Unlock()
	g.pauses = 0
}
