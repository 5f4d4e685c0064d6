package admit

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The queue that an end user gets unless it is configured otherwise.
const (
	// DefaultQueueLength is how many of one end user's calls may wait.
	DefaultQueueLength = 256
	// DefaultQueueWait is how long each of them may wait.
	DefaultQueueWait = 5 * time.Second
)

const (
	// queuesPerCaller is how many end users' full queues make a caller's queue full.
	queuesPerCaller = 16
	// retryAfter is the pause that [Busy] advises.
	retryAfter = 500 * time.Millisecond
)

// Busy returns a capacity refusal that advises the client to try again soon.
func Busy(format string, args ...any) error {
	return &sandbox.Refusal{
		Reason:     sandbox.ReasonCapacity,
		Err:        fmt.Errorf(format, args...),
		RetryAfter: retryAfter,
	}
}

// A queue is the bookkeeping of one resource: who holds how much, and who waits.
type queue struct {
	// what names the resource in refusals.
	what string
	// length is how many waiters one end user may have, and patience is how long each may wait.
	length   int
	patience time.Duration
	// fits reports whether a waiter may be served now. It is called with mu held.
	fits func(*waiter) bool
	// onChange, if set, is told of each change in what an end user holds. It is called with mu held.
	onChange func(share Share, before, after int64)

	mu   sync.Mutex
	used int64
	// callers and users have only those that hold something or wait.
	callers map[string]*account
	users   map[Share]*account
	// waiting is in order of arrival. None of them fits.
	waiting []*waiter
}

// An account is what one caller or one end user holds and waits for.
type account struct {
	held    int64
	waiting int
	// resuming counts those of the waiters whose calls have been admitted already.
	resuming int
	// aside is the part of waiting that is not in this queue. See [Slot.countAside].
	aside int
	// share and caller are set only for an end user.
	share  Share
	caller *account
}

type waiter struct {
	share  Share
	amount int64
	// admitted means that the waiter's call is under way. It is not refused for a full queue.
	admitted bool
	// ticket and moving are for [Memory].
	ticket *Ticket
	moving bool

	user    *account
	granted chan struct{}
}

func (q *queue) init(what string, length int, patience time.Duration, fits func(*waiter) bool) {
	q.what = what
	q.length = length
	q.patience = patience
	q.fits = fits
	q.callers = map[string]*account{}
	q.users = map[Share]*account{}
}

// account returns a share's account, and opens it if there is none. Follow it with forgetIfIdle.
func (q *queue) account(share Share) *account {
	user := q.users[share]
	if user != nil {
		return user
	}
	if q.callers[share.Caller] == nil {
		q.callers[share.Caller] = &account{}
	}
	user = &account{share: share, caller: q.callers[share.Caller]}
	q.users[share] = user
	return user
}

func (a *account) idle() bool { return a.held == 0 && a.waiting == 0 }

func (q *queue) forgetIfIdle(user *account) {
	if user.idle() {
		delete(q.users, user.share)
	}
	if user.caller.idle() {
		delete(q.callers, user.share.Caller)
	}
}

// add changes what a share holds, by an amount that may be negative. It checks nothing.
func (q *queue) add(share Share, amount int64) {
	user := q.account(share)
	user.held += amount
	user.caller.held += amount
	q.used += amount
	if q.onChange != nil {
		q.onChange(share, user.held-amount, user.held)
	}
	q.forgetIfIdle(user)
}

// tryTake serves w if it fits now.
func (q *queue) tryTake(w *waiter) bool {
	w.user = q.account(w.share)
	if !q.fits(w) {
		q.forgetIfIdle(w.user)
		return false
	}
	q.add(w.share, w.amount)
	return true
}

// join puts w at the end of the queue, or refuses if that is full.
func (q *queue) join(w *waiter) error {
	w.user = q.account(w.share)
	full := w.user.waiting >= q.length || w.user.caller.waiting >= queuesPerCaller*q.length
	if full && !w.admitted {
		q.forgetIfIdle(w.user)
		return Busy("the queue for %s is full", q.what)
	}
	w.granted = make(chan struct{})
	w.count(1)
	q.waiting = append(q.waiting, w)
	return nil
}

func (w *waiter) count(change int) {
	w.user.waiting += change
	w.user.caller.waiting += change
	if w.admitted {
		w.user.resuming += change
	}
}

// await waits, without mu, until a waiter that has joined is served. Any error is a refusal.
func (q *queue) await(ctx context.Context, w *waiter, patience time.Duration) (err error) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
		err = sandbox.Refuse(sandbox.ReasonCapacity, "the call was given up while it waited for %s: %w", q.what, context.Cause(ctx))
	case <-timer.C:
		err = Busy("the daemon is busy: the call waited %s for %s", patience.Round(time.Millisecond), q.what)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, w)
	if i < 0 {
		return nil // It was served at the last moment.
	}
	q.remove(i)
	q.forgetIfIdle(w.user)
	q.serve() // This waiter may have kept others of its user back.
	return err
}

func (q *queue) remove(i int) {
	q.waiting[i].count(-1)
	q.waiting = slices.Delete(q.waiting, i, i+1)
}

// serve grants waiters until none fits.
func (q *queue) serve() {
	for i := q.first(q.fits); i >= 0; i = q.first(q.fits) {
		w := q.waiting[i]
		q.remove(i)
		q.add(w.share, w.amount)
		close(w.granted)
	}
}

// first returns the index of the most deserving waiter that eligible accepts, or -1. That is the one
// whose caller holds least, then whose end user holds least, and then the one that came first.
func (q *queue) first(eligible func(*waiter) bool) int {
	best := -1
	for i, w := range q.waiting {
		if (best < 0 || w.user.holdsLessThan(q.waiting[best].user)) && eligible(w) {
			best = i
		}
	}
	return best
}

func (a *account) holdsLessThan(other *account) bool {
	if a.caller.held != other.caller.held {
		return a.caller.held < other.caller.held
	}
	return a.held < other.held
}
