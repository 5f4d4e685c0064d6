package box

import (
	"context"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file restores a session's box from its checkpoint.
//
// A failure that may pass is a refusal, so that the variables are still there for the next call. Only a
// checkpoint that could never be restored here is given up, and the session then goes on with its files.

// noteAttached is for a box that was kept, and so has most of the stored checkpoint's pages.
func (c *checkpoints) noteAttached(parts map[string][]byte) {
	if c != nil {
		c.delta, _ = checkpoint.DecodeDelta(parts[checkpoint.PartDelta])
		c.stored.Store(parts[checkpoint.PartMark] != nil)
	}
}

// wake restores the box, if the parts have a checkpoint of the present state, and reports whether it did. If
// not, it may have given the instance a new box. Any error is a refusal.
func (in *instance) wake(ctx context.Context, parts map[string][]byte) (woke bool, _ error) {
	c := in.checkpoints
	mark := checkpoint.DecodeMark(parts[checkpoint.PartMark])
	if c == nil || mark == nil {
		return false, nil
	}
	slot, err := in.pool.starting.Acquire(ctx, admit.ShareOf(ctx, in.Owner))
	if err != nil {
		return false, err
	}
	defer slot.Release()
	// Until a call changes the box, the store has nothing to gain from it, even if it lacks the variables.
	c.stored.Store(true)
	restore := func() error { return in.restoreBox(ctx, parts[checkpoint.PartDelta], mark.Position != c.Position) }
	err = restore()
	if errors.Is(err, ErrRestoreFailed) || errors.Is(err, checkpoint.ErrDamaged) {
		// The runtime may have been unlucky, and a template that was found damaged is now fetched again.
		err = restore()
	}
	switch {
	case err == nil:
		return true, nil
	case ctx.Err() != nil:
		return false, check.Canceled(ctx)
	case errors.Is(err, ErrIncompatible), errors.Is(err, checkpoint.ErrDamaged):
		c.unrestored = err
		return false, nil
	case errors.Is(err, ErrRestoreFailed):
		// The fault is the checkpoint's only if a box can be restored from a template at this moment.
		c.unrestored = err
		in.conn, err = in.pool.dial(ctx)
	}
	if err != nil {
		return false, refusal("waking the session", err)
	}
	return false, nil
}

func (in *instance) restoreBox(ctx context.Context, encodedDelta []byte, isCopy bool) error {
	c := in.checkpoints
	delta, err := checkpoint.DecodeDelta(encodedDelta)
	if err != nil {
		return err
	}
	template, err := in.findTemplate(ctx, delta.Template)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, imageTime)
	defer cancel()
	b, err := in.pool.restorer.Restore(ctx, template, func(dir string) error { return delta.Expand(ctx, dir, template, c.Chunks) })
	if err != nil {
		return err
	}
	token := check.NewID()
	in.conn, err = in.pool.greet(ctx, b, &protocol.Message{Kind: protocol.Restored, Token: token, Linger: in.Linger, Copy: isCopy})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", ErrRestoreFailed, err)
	}
	if err != nil {
		return err
	}
	if err := in.keepBox(token); err != nil {
		in.destroyBox()
		return err
	}
	c.delta = delta
	if !in.conn.keptPython {
		c.unrestored = errNotReseeded
	}
	return nil
}

var errNotReseeded = errors.New("its random generators could not be seeded anew")

// Unrestored implements the method of [checkpoint.Instance].
func (in *instance) Unrestored() error { return in.checkpoints.unrestored }

// tellOfLoss tells the first cell after a failed restore why its variables are gone.
func (c *checkpoints) tellOfLoss(call sandbox.Call) {
	if c == nil || c.unrestored == nil || call.Request.Language == 0 {
		return
	}
	// The cause is left out, since it may name the daemon's files. The daemon's log has it.
	why := ErrRestoreFailed
	for _, known := range []error{ErrIncompatible, checkpoint.ErrDamaged, errNotReseeded} {
		if errors.Is(c.unrestored, known) {
			why = known
		}
	}
	fmt.Fprintf(call.Stderr, "[The variables of earlier cells are gone, because this server could not restore their checkpoint: %v. The files are kept.]\n", why)
	c.unrestored = nil
}
