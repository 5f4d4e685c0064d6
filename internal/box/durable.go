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

// A handle is a kept box at one point in its life.
type handle struct {
	// name is the provider's, and is empty if the box is not kept.
	name, token string
	calls       uint64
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

// open gives the instance its first box: the saved one if that will do, or else a new one.
func (in *instance) open(ctx context.Context) error {
	saved := in.Saved
	in.Saved = sandbox.Saved{} // The parts can be large.
	if !in.Session && len(saved.Parts) == 0 {
		return in.connect(ctx)
	}
	entries, err := decodeParts(saved.Parts)
	if err == nil {
		in.files, err = newFiles(entries, in.limits().DiskBytes)
	}
	if err != nil {
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the session's files cannot be restored: %w", err)
	}
	if h, ok := parseHandle(saved.Box); ok {
		// A caller that gives up must not cost the session its variables, so ctx has no say.
		switch err := in.withSlack(func(ctx context.Context) error { return in.attach(ctx, h) }); {
		case err == nil:
			return nil
		case errors.Is(err, ErrBusy), errors.Is(err, ErrAway):
			return refusal("finding the session's box", err)
		}
		// If this fails too, the box ends by itself.
		_ = in.withSlack(func(ctx context.Context) error { return in.pool.provider.Discard(ctx, h.name) })
	}
	if err := in.connect(ctx); err != nil {
		return err
	}
	if err = restore(entries, func(blobs [][]byte) error {
		return in.tell(ctx, &protocol.Message{Kind: protocol.Restore, Blobs: blobs})
	}); err == nil {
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

func (in *instance) attach(ctx context.Context, h handle) error {
	settings := &in.pool.settings
	b, err := in.pool.provider.Attach(ctx, h.name)
	if err != nil {
		return err
	}
	in.conn = newConn(b, settings)
	m, err := in.conn.ask(ctx, &protocol.Message{Kind: protocol.Attach, Token: h.token, Calls: h.calls, Settings: settings, Linger: in.Linger}, nil)
	if err == nil && m.Kind != protocol.Done {
		err = errOutOfTurn
	}
	if err != nil {
		in.lose()
		return err
	}
	if in.conn.lastID = m.Ticket; in.Linger > 0 {
		in.handle = h
		go in.watchStream(in.conn)
	}
	return nil
}

// watchStream gives up a kept box's place in the pool as soon as its stream ends, as it does when
// another daemon takes the box or closes the session. This one may never hear of the session again.
func (in *instance) watchStream(c *conn) {
	select {
	case <-c.closed: // That is our own doing, and the place is free once the box is gone.
	case <-c.ended:
		_ = c.Close()
		in.pool.release(in)
	}
}

// letGo leaves a kept box whose stream has ended. It may be well, and whoever opens the
// session next finds out.
func (in *instance) letGo() {
	in.conn.detach()
	in.conn = nil
}

func (in *instance) keep(ctx context.Context) error {
	in.handle.token = check.NewID()
	if in.Linger > 0 {
		if err := in.withSlack(func(ctx context.Context) (err error) { in.handle.name, err = in.conn.Keep(ctx); return err }); err != nil {
			return err
		}
		go in.watchStream(in.conn)
	}
	return in.tell(ctx, &protocol.Message{Kind: protocol.Keep, Token: in.handle.token, Linger: in.Linger})
}

// tell takes one step in preparing a new box.
func (in *instance) tell(caller context.Context, request *protocol.Message) error {
	if err := caller.Err(); err != nil {
		return err
	}
	return in.withSlack(func(ctx context.Context) error {
		m, err := in.conn.ask(ctx, request, nil)
		if err == nil && m.Kind == protocol.Refused {
			return in.files.explain(m)
		}
		return err
	})
}

// Save asks the box nothing: the changes came with each call's answer. So they are whole
// even if the box has ended since.
func (in *instance) Save(context.Context) (sandbox.Saved, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.files == nil:
		return sandbox.Saved{}, errors.New("only a session's box can be saved")
	case in.conn == nil:
		return sandbox.Saved{}, sandbox.ErrSandboxGone
	}
	parts, err := in.files.take()
	if err != nil {
		return sandbox.Saved{}, fmt.Errorf("the work directory cannot be saved: %w", err)
	}
	return sandbox.Saved{Parts: parts, Box: in.handle.String()}, nil
}

// Detach leaves the box running, so that its supervisor can count the time.
func (in *instance) Detach() error {
	if in.Linger <= 0 {
		return in.Close()
	}
	c, wasOpen := in.end()
	if !wasOpen {
		return nil
	}
	defer in.pool.leave(in)
	if c != nil {
		if in.paused {
			_ = in.withSlack(c.Resume) // Or else the provider's sweep does it.
		}
		c.detach()
	}
	return nil
}

// Discard implements the method of [sandbox.Backend]. What is not a handle names no box.
func (p *Pool) Discard(ctx context.Context, box string) error {
	if h, ok := parseHandle(box); ok {
		return p.provider.Discard(ctx, h.name)
	}
	return nil
}
