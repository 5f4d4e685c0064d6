package sessions

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file stores a request's large files as chunks. The request is kept for as long as its session, and
// shares those chunks with the files that it wrote, so their content is stored and charged for once.

// requestFiles is what is left out of a stored request: for the index of each large file, its encoded entry.
type requestFiles map[int][]byte

// claimFor returns the claim for a request, without its answer. It has stored the chunks that the claim names.
func (t *turn) claimFor(ctx context.Context, req *sandbox.Request) (store.Call, error) {
	claim := store.Call{Sequence: t.row.Sequence + 1, RequestID: req.ID}
	isLarge := func(file sandbox.File) bool { return len(file.Content) > savedfile.MaxInline }
	if !slices.ContainsFunc(req.Files, isLarge) {
		claim.Request = encodeRequest(req)
		return claim, nil
	}
	// Every chunk is written, even one that the session has, so that sending a file again mends it.
	t.chunks.known = map[chunk.Ref]bool{}
	t.chunks.quotas = t.manager.quotas
	stored := *req
	stored.Files = slices.Clone(req.Files)
	leftOut := requestFiles{}
	for i, file := range req.Files {
		if !isLarge(file) {
			continue
		}
		list, err := t.chunks.split(ctx, file.Content)
		if err != nil {
			return store.Call{}, err
		}
		stored.Files[i].Content = nil
		leftOut[i] = savedfile.Entry{Kind: savedfile.Regular, List: list}.Encode()
		claim.Chunks = append(claim.Chunks, list.Refs...)
	}
	claim.Request = encodeRequest(&stored)
	claim.Files, _ = json.Marshal(leftOut) // It has only numbers and bytes.
	return claim, t.chunks.flush(ctx)
}

// loadCall decodes a stored call or claim, with the content of its request's files.
func (active *activeSession) loadCall(ctx context.Context, call store.Call) (sandbox.Request, sandbox.Result, error) {
	req, res, err := decodeCall(call)
	if err != nil || call.Files == nil {
		return req, res, err
	}
	var leftOut requestFiles
	if json.Unmarshal(call.Files, &leftOut) != nil {
		return req, res, store.ErrDamaged
	}
	sessions := active.manager.store
	row, err := sessions.Get(ctx, active.id)
	if err != nil {
		return req, res, err
	}
	get := func(ref chunk.Ref) ([]byte, error) { return sessions.Chunk(ctx, row, ref) }
	for i, value := range leftOut {
		entry, _ := savedfile.Decode(value)
		if entry.List == nil || i < 0 || i >= len(req.Files) {
			return req, res, store.ErrDamaged
		}
		size := entry.Size()
		// The code may have run, so this waits for memory as running code does.
		if err := admit.Reserve(ctx, admit.AnswerCopies*size, admit.DuringCode); err != nil {
			return req, res, err
		}
		req.Files[i].Content, err = entry.List.AppendRange(make([]byte, 0, size), 0, size, get)
		if err != nil {
			return req, res, err
		}
	}
	return req, res, nil
}
