package sessions

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/internal/transfer"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file receives a file in parts. They go straight to the store as chunks, where any daemon can go on
// with them, and take no turn, so cells can run meanwhile.

// Upload writes size bytes from r to a path in the work directory, as one call that joins the chain. The
// file can be as large as [sandbox.Limits.DiskBytes]. It reads r twice, and holds one part at a time.
func (s *Session) Upload(ctx context.Context, path string, r io.ReaderAt, size int64, options sandbox.TransferOptions) (sandbox.Result, error) {
	return transfer.Upload(ctx, s, path, r, size, options)
}

// UploadPart is one step of [Session.Upload], for a server that is sent the parts. It adds content to the
// upload if offset is how much has been received, and returns how much has been now, and the size of part
// that it advises. With no content, it also refuses an upload that has no room. An upload that is whole is
// written by a request with [sandbox.Request.Upload].
func (s *Session) UploadPart(ctx context.Context, upload sandbox.Upload, offset int64, content []byte) (received, partBytes int64, err error) {
	m := s.manager
	if err := cmp.Or(check.Upload(&upload), check.UploadRoom(&upload, 0, &m.dispatcher.Description.Limits)); err != nil {
		return 0, 0, err
	}
	if offset < 0 || int64(len(content)) > upload.Size-offset {
		return 0, 0, sandbox.Refuse(sandbox.ReasonRequest, "the part goes past the end of the upload, which has %d bytes", upload.Size)
	}
	row, err := m.store.Get(ctx, s.ID())
	if err == nil && len(content) == 0 {
		err = m.checkUploadRoom(ctx, row.ID, &upload)
	}
	if err != nil {
		return 0, 0, m.refusal(ctx, err)
	}
	_ = m.touch(ctx, row) // If this fails, so does storing the part.
	for {
		received, err = m.addPart(ctx, row, &upload, offset, content)
		// Another request may have added to the upload meanwhile.
		if !errors.Is(err, store.ErrStale) {
			return received, m.partBytes(), m.refusal(ctx, err)
		}
	}
}

func (m *Manager) partBytes() int64 {
	return min(transfer.PartBytes, m.dispatcher.Description.Limits.FileBytes)
}

// checkUploadRoom refuses an upload that would not fit beside the files that the session has now.
func (m *Manager) checkUploadRoom(ctx context.Context, id string, upload *sandbox.Upload) error {
	summaries, err := m.store.Summaries(ctx, id, sandbox.PartFile)
	if err != nil {
		return err
	}
	exists := func(path string) bool { return summaries[sandbox.PartFile+path] != nil }
	replaced := check.ResolvePaths(&sandbox.Request{FilesOnly: true, Upload: upload}, exists).Upload.Path
	// On wasm, /tmp shares the limit.
	temporary, err := m.store.Summaries(ctx, id, savedfile.PartTemp)
	if err != nil {
		return err
	}
	maps.Copy(summaries, temporary)
	var others int64
	for name, stored := range summaries {
		info, _ := decodeSummary(stored)
		if name != sandbox.PartFile+replaced {
			others += max(info.fileSize, 0)
		}
	}
	return check.UploadRoom(upload, others, &m.dispatcher.Description.Limits)
}

// checkUploadQuota refuses an upload that would fill a quota. If it were then abandoned, its user could make
// no call until it expired.
func (m *Manager) checkUploadQuota(ctx context.Context, row *store.Session, upload *sandbox.Upload) error {
	total, users, err := m.store.Usage(ctx, row.Owner, store.Filter{User: row.User, Limit: 1})
	if err != nil {
		return err
	}
	err = m.quotas.Check("", store.Usage{Bytes: total.StoredBytes + upload.Size}, false)
	if err == nil && row.User != "" && len(users) > 0 {
		err = m.quotas.Check(row.User, store.Usage{Bytes: users[0].StoredBytes + upload.Size}, false)
	}
	if full, ok := errors.AsType[store.QuotaError](err); ok {
		full.Message = fmt.Sprintf("there is no room for the %d bytes of %q: with them, %v, or remove files", upload.Size, upload.Path, err)
		// No earlier state should be dropped for a file that would not fit even alone.
		if m.quotas.Check(row.User, store.Usage{Bytes: upload.Size}, false) != nil || upload.Size >= m.quotas.Owner.Bytes {
			full.Excess = 0
		}
		return full
	}
	return nil
}

// quotasFor returns the quotas for a step of an upload, which leave out what the upload itself holds. So one
// that has begun can finish, and gives no room to any other.
func (m *Manager) quotasFor(received *chunk.List) store.Quotas {
	return m.quotas.Plus(received.Size() + int64(len(received.Refs))*store.ChunkCharge + store.StagingCharge)
}

// uploadName names an upload's staging by its content, so that any client with the same file can go on with it.
func uploadName(upload *sandbox.Upload) string {
	return fmt.Sprint("upload ", upload.SHA256, " ", upload.Size)
}

// uploadProgress is how far an upload has come. It is stored as JSON.
type uploadProgress struct {
	// Received is a saved file that lists the chunks so far. The last was cut where its part ended.
	Received []byte `json:"received"`
	// Hash is the state of the hash of the whole, after those chunks.
	Hash []byte `json:"hash"`
}

// A partialUpload is an upload as the store has it.
type partialUpload struct {
	staging store.Staging
	list    *chunk.List
	whole   hash.Hash
}

// loadUpload returns an empty upload if none of it has come.
func (m *Manager) loadUpload(ctx context.Context, id string, upload *sandbox.Upload) (*partialUpload, error) {
	staging, err := m.store.Staging(ctx, id, uploadName(upload))
	u := &partialUpload{staging: staging, list: &chunk.List{}, whole: sha256.New()}
	if errors.Is(err, store.ErrNotFound) || (err == nil && staging.Steps == 0) {
		return u, nil
	}
	if err != nil {
		return nil, err
	}
	var progress uploadProgress
	err = json.Unmarshal(staging.Progress, &progress)
	entry, _ := savedfile.Decode(progress.Received)
	if err != nil || entry.List == nil || u.whole.(encoding.BinaryUnmarshaler).UnmarshalBinary(progress.Hash) != nil {
		return nil, store.ErrDamaged
	}
	u.list = entry.List
	return u, nil
}

// matches reports whether all of an upload has come, and has its hash.
func (u *partialUpload) matches(upload *sandbox.Upload) bool {
	return u.list.Size() == upload.Size && hex.EncodeToString(u.whole.Sum(nil)) == upload.SHA256
}

// addPart makes one attempt at [Session.UploadPart].
func (m *Manager) addPart(ctx context.Context, row *store.Session, upload *sandbox.Upload, offset int64, content []byte) (received int64, _ error) {
	u, err := m.loadUpload(ctx, row.ID, upload)
	if err != nil {
		return 0, err
	}
	received = u.list.Size()
	if offset != received || len(content) == 0 {
		return received, nil
	}
	if received == 0 {
		checkQuota := func() error { return m.checkUploadQuota(ctx, row, upload) }
		if err := withRoom(ctx, m.store, row.Owner, checkQuota); err != nil {
			return 0, err
		}
	}
	err = m.extend(ctx, row, u, upload, content)
	_, isFull := errors.AsType[store.QuotaError](err)
	if isFull || errors.Is(err, store.ErrDamaged) {
		return 0, m.giveUp(ctx, row, u, err)
	}
	return u.list.Size(), err
}

// giveUp deletes an upload that cannot go on, so that it takes no room and can be sent afresh. It returns cause,
// unless another request has changed the upload, which may have taken a chunk from under this one.
func (m *Manager) giveUp(ctx context.Context, row *store.Session, u *partialUpload, cause error) error {
	now, err := m.store.Staging(ctx, row.ID, u.staging.Name)
	if (err == nil || errors.Is(err, store.ErrNotFound)) && now.Steps != u.staging.Steps {
		return store.ErrStale
	}
	_ = m.store.Unstage(ctx, row, u.staging.Name) // If this fails, it goes when it is due.
	return cause
}

// extend stores content as the next part of an upload.
func (m *Manager) extend(ctx context.Context, row *store.Session, u *partialUpload, upload *sandbox.Upload, content []byte) (err error) {
	quotas := m.quotasFor(u.list)
	// The last chunk is cut again with what follows it, so that the cuts are those of the whole file.
	var unfinished []byte
	if last := len(u.list.Refs) - 1; last >= 0 {
		unfinished, err = m.store.Chunk(ctx, row, u.list.Refs[last])
		if err != nil {
			return err
		}
		u.list.Refs = u.list.Refs[:last]
	}
	var chunks []chunk.Chunk
	_ = chunk.Cut(io.MultiReader(bytes.NewReader(unfinished), bytes.NewReader(content)), func(data []byte) error { // Memory does not fail.
		cut := chunk.New(slices.Clone(data))
		chunks = append(chunks, cut)
		u.list.Refs = append(u.list.Refs, cut.Ref)
		return nil
	})
	u.whole.Write(content)
	if u.list.Size() == upload.Size && !u.matches(upload) {
		_ = m.store.Unstage(ctx, row, u.staging.Name) // If this fails, it goes when it is due.
		return sandbox.Refuse(sandbox.ReasonRequest, "%q does not match its hash, so it may have changed while it was sent: send it again", upload.Path)
	}

	progress := uploadProgress{Received: savedfile.Entry{Kind: savedfile.Regular, List: u.list}.Encode()}
	progress.Hash, _ = u.whole.(encoding.BinaryMarshaler).MarshalBinary() // SHA-256's state can always be saved.
	u.staging.Progress, _ = json.Marshal(progress)                        // It has only bytes.
	u.staging.Due = time.Now().Add(m.config.UploadExpiry)
	u.staging.Only = u.list.Refs
	return m.store.Stage(ctx, row, &u.staging, chunks, quotas)
}

// finishedUpload returns the content of an upload, or refuses unless all of it has come.
func (m *Manager) finishedUpload(ctx context.Context, id string, upload *sandbox.Upload) (*chunk.List, error) {
	u, err := m.loadUpload(ctx, id, upload)
	if err != nil {
		return nil, err
	}
	if !u.matches(upload) {
		return nil, sandbox.Refuse(sandbox.ReasonRequest, "%w: the session has %d of the %d bytes of %q",
			sandbox.ErrUploadNotFound, u.list.Size(), upload.Size, upload.Path)
	}
	u.whole.Sum(u.list.SHA256[:0])
	return u.list, nil
}
