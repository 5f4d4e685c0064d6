package sessions

import (
	"context"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/checkpoint"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file starts a sandbox on each kind of backend. One from another module knows only whole files.

// start makes the session's sandbox. It adds what it loads for that to memory. Any error is a refusal.
func (t *turn) start(ctx context.Context, options sandbox.StartOptions, memory *admit.Lease) (sandbox.Instance, error) {
	m := t.manager
	if m.checkpoints != nil {
		session := checkpoint.Session{Position: position(t.id, t.row.Sequence), Chunks: &t.chunks, Templates: m.templates}
		return m.checkpoints.StartCheckpointed(ctx, options, session)
	}
	if _, ok := m.dispatcher.Backend.(savedfile.ChunkedBackend); ok {
		return m.dispatcher.StartChunked(ctx, options, &t.chunks)
	}
	for name, value := range options.Saved.Parts {
		entry, _ := regularFile(name, value)
		if entry.List == nil {
			continue
		}
		const copies = 2 // The content, and the part that is made of it.
		err := memory.Grow(ctx, copies*entry.Size(), admit.BeforeCode)
		if err == nil {
			entry.Data, err = savedfile.Load(ctx, entry.List, &t.chunks)
		}
		if err != nil {
			return nil, m.refusal(ctx, err)
		}
		entry.List = nil
		options.Saved.Parts[name] = entry.Encode()
	}
	instance, err := m.dispatcher.Start(ctx, options)
	return wholeFiles{Instance: instance, session: t.activeSession}, err
}

// wholeFiles is such a backend's sandbox. It is given an upload as one of the request's files.
type wholeFiles struct {
	sandbox.Instance
	session *activeSession
}

func (w wholeFiles) Exec(ctx context.Context, call sandbox.Call) (sandbox.Execution, error) {
	req := *call.Request
	if len(req.Remove) > 0 {
		return sandbox.Execution{}, sandbox.Refuse(sandbox.ReasonUnsupported, "this provider can remove files only through code")
	}
	if upload := req.Upload; upload != nil {
		if err := admit.Reserve(ctx, upload.Size, admit.BeforeCode); err != nil {
			return sandbox.Execution{}, err
		}
		chunks := &w.session.chunks
		content, err := savedfile.Load(ctx, chunks.upload, chunks)
		if err != nil {
			return sandbox.Execution{}, w.session.manager.refusal(ctx, err)
		}
		req.Files = append(slices.Clip(req.Files), sandbox.File{Path: upload.Path, Content: content})
		req.Upload = nil
		call.Request = &req
	}
	return w.Instance.Exec(ctx, call)
}
