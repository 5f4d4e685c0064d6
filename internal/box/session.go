package box

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file has what only a session's box needs: restoring its files, keeping it for a later daemon,
// and attaching to it again.

// A handle names a kept box at one point in its life. Its text is stored with the session. The
// supervisor accepts a host only if the token and the count of calls match its own, so a box that has
// run a call since the session was saved is never used.
type handle struct {
	// name is the provider's name for the box. It is empty if the box is not kept.
	name  string
	token string
	calls uint64
}

func (h handle) String() string {
	if h.name == "" {
		return ""
	}
	return fmt.Sprint(h.name, " ", h.token, " ", h.calls)
}

func parseHandle(text string) (_ handle, ok bool) {
	words := strings.Fields(text)
	if len(words) != 3 {
		return handle{}, false
	}
	calls, err := strconv.ParseUint(words[2], 10, 64)
	return handle{name: words[0], token: words[1], calls: calls}, err == nil
}

// open gives the instance its first box. That is the saved box if it is still as it was saved, or else one
// from a current checkpoint, or else a new one with the saved files restored.
func (in *instance) open(ctx context.Context) error {
	saved := in.Saved
	in.Saved = sandbox.Saved{} // The parts can be large.
	if !in.Session && len(saved.Parts) == 0 {
		return in.connect(ctx)
	}
	entries, err := decodeParts(saved.Parts)
	if err == nil {
		in.files, err = newFiles(entries, in.limits().DiskBytes, in.chunks)
	}
	if err != nil {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the session's files cannot be restored: %w", err)
	}
	if h, ok := parseHandle(saved.Box); ok {
		// A caller that gives up must not cost the session its variables, so this step ignores ctx.
		err := in.withSlack(func(ctx context.Context) error { return in.attach(ctx, h) })
		switch {
		case err == nil:
			in.attached = true
			in.checkpoints.noteAttached(saved.Parts)
			return nil
		case errors.Is(err, ErrBusy), errors.Is(err, ErrUnavailable):
			return refusal("finding the session's box", err)
		}
		// The saved box cannot be used. If it cannot be discarded either, it ends by itself.
		_ = in.withSlack(func(ctx context.Context) error { return in.pool.provider.Discard(ctx, h.name) })
	}
	if woke, err := in.wake(ctx, saved.Parts); woke || err != nil {
		return err
	}
	if in.conn == nil {
		if err := in.connect(ctx); err != nil {
			return err
		}
	}
	err = in.restore(ctx, entries, func(blobs [][]byte) error {
		return in.prepare(ctx, &protocol.Message{Kind: protocol.Restore, Blobs: blobs})
	})
	if err == nil {
		err = in.keep(ctx)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return check.Canceled(ctx)
	}
	return sandbox.Refuse(sandbox.ReasonEnvironment, "preparing the session's box: %w", err)
}

// attach connects to the kept box that h names.
func (in *instance) attach(ctx context.Context, h handle) error {
	settings := &in.pool.settings
	b, err := in.pool.provider.Attach(ctx, h.name)
	if err != nil {
		return err
	}
	in.conn = newConn(b, settings)
	m, err := in.conn.roundTrip(ctx, &protocol.Message{
		Kind:     protocol.Attach,
		Token:    h.token,
		Calls:    h.calls,
		Settings: settings,
		Linger:   in.Linger,
	}, nil)
	if err == nil && m.Kind != protocol.Done {
		err = errProtocol
	}
	if err != nil {
		in.destroyBox()
		return err
	}
	in.conn.lastID = m.Ticket
	if in.Linger > 0 {
		in.handle = h
		go in.watchStream(in.conn)
	}
	return nil
}

// watchStream stops counting a kept box against MaxBoxes as soon as its stream ends. That happens when
// another daemon takes the box or closes the session, and this daemon may never hear of the session
// again.
func (in *instance) watchStream(c *conn) {
	select {
	case <-c.closed: // This host ended the stream, and counts the box until it is gone.
	case <-c.ended:
		_ = c.Close()
		in.pool.uncount(in)
	}
}

// detachBox disconnects from a kept box whose stream has ended. The box may still be healthy, so it is
// left for whoever opens the session next.
func (in *instance) detachBox() {
	in.conn.detach()
	in.conn = nil
}

// keep makes a new box a session's.
func (in *instance) keep(ctx context.Context) error {
	if err := in.keepBox(check.NewID()); err != nil {
		return err
	}
	return in.prepare(ctx, &protocol.Message{Kind: protocol.Keep, Token: in.handle.token, Linger: in.Linger, Chunked: in.chunks != nil})
}

// keepBox gives the box its handle. The box can outlive this process only if Linger is positive.
func (in *instance) keepBox(token string) error {
	in.handle.token = token
	if in.Linger <= 0 {
		return nil
	}
	err := in.withSlack(func(ctx context.Context) (err error) {
		in.handle.name, err = in.conn.Keep(ctx)
		return err
	})
	if err == nil {
		go in.watchStream(in.conn)
	}
	return err
}

// prepare sends one of the requests that set up a new box. The caller's context is checked only between
// requests.
func (in *instance) prepare(caller context.Context, request *protocol.Message) error {
	if err := caller.Err(); err != nil {
		return err
	}
	return in.withSlack(func(ctx context.Context) error {
		m, err := in.conn.roundTrip(ctx, request, nil)
		if err == nil && m.Kind == protocol.Refused {
			return in.files.explain(m)
		}
		return err
	})
}

// Save returns the files that have changed since the last Save, and the box's handle. It sends the box
// no request: the changes came with each call's answer, so they are complete even if the box has ended
// since.
func (in *instance) Save(context.Context) (sandbox.Saved, error) {
	defer in.vacate()
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.files == nil:
		return sandbox.Saved{}, errors.New("only a session's box can be saved")
	case in.conn == nil && !in.evicted:
		return sandbox.Saved{}, sandbox.ErrSandboxGone
	}
	parts, err := in.files.take()
	if err != nil {
		return sandbox.Saved{}, fmt.Errorf("the work directory cannot be saved: %w", err)
	}
	return sandbox.Saved{Parts: parts, Box: in.handle.String()}, nil
}

// Detach gives up the box without destroying it. A paused box is resumed first, because its supervisor
// must run in order to end the box after Linger.
func (in *instance) Detach() error {
	if in.Linger <= 0 {
		return in.Close()
	}
	c, wasOpen := in.end()
	if !wasOpen {
		return nil
	}
	defer in.pool.forget(in)
	if c != nil {
		if in.paused {
			_ = in.withSlack(c.Resume) // If this fails, the provider's sweep resumes it.
		}
		c.detach()
	}
	return nil
}

// Discard implements the method of [sandbox.Backend]. Text that is not a handle names no box, and is
// ignored.
func (p *Pool) Discard(ctx context.Context, box string) error {
	if h, ok := parseHandle(box); ok {
		return p.provider.Discard(ctx, h.name)
	}
	return nil
}
