package broker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file holds content that is too large for one message, in temporary files. An answer is checked whole
// before the code gets any of it, and an upload has its digest before any of it is sent.

const (
	// transferBytes is the most that one read gives the code.
	transferBytes = 1 << 20
	// minFileCharge is the least that a file counts for, so that the limit on bytes also limits open files.
	minFileCharge = 1 << 20
	// defaultSpoolBytes is the default of [Config.SpoolBytes].
	defaultSpoolBytes = 4 << 30
)

// spoolRoom shares a broker's temporary space among end users.
type spoolRoom struct {
	limit int64

	mu     sync.Mutex
	used   int64
	byUser map[admit.Share]int64
}

// change adds to what a user holds, and reports whether there was room. Giving back always succeeds.
func (r *spoolRoom) change(user admit.Share, bytes, diskBytes int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	held := r.byUser[user] + bytes
	if bytes > 0 && (r.used+bytes > r.limit || held > max(r.limit/8, diskBytes)) {
		return false
	}
	r.used += bytes
	r.byUser[user] = held
	if held == 0 {
		delete(r.byUser, user)
	}
	return true
}

// A spool has one run's temporary files. It is safe for concurrent use.
type spool struct {
	run *Run

	mu     sync.Mutex
	files  map[int64]*spoolFile
	lastID int64
	ended  bool
}

// A spoolFile can only grow, so a stretch of it that has been hashed never changes.
type spoolFile struct {
	id   int64
	run  *Run
	user admit.Share
	// released means that the code may use the file. A download is not until all of it has been checked.
	released atomic.Bool

	mu            sync.Mutex
	file          *os.File
	sum           hash.Hash
	size, charged int64
	closed        bool
}

var errNoSpoolRoom = apicall.Fail(apicall.CodeBudget, "the host has no room for another file in transit: move fewer at once, or try again later")

// diskBytes is the size of the largest file.
func (r *Run) diskBytes() int64 {
	return cmp.Or(r.use.DiskBytes, sandbox.Limits{}.WithDefaults().DiskBytes)
}

// spoolFailure logs a fault of the temporary folder, whose path is no business of the code's.
func (r *Run) spoolFailure(err error) *apicall.Error {
	r.broker.logger.Warn("a file in transit could not be kept in the temporary folder", "request", r.use.RequestID, "error", err)
	return apicall.Fail(apicall.CodeBudget, "the host could not hold the file: the operator's log says why")
}

func (s *spool) create(ctx context.Context) (*spoolFile, *apicall.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil, apicall.ErrEnded
	}
	f := &spoolFile{id: s.lastID + 1, run: s.run, user: admit.ShareOf(ctx, s.run.use.Caller), sum: sha256.New()}
	if !f.charge(minFileCharge) {
		return nil, errNoSpoolRoom
	}
	var err error
	f.file, err = os.CreateTemp("", "plimsoll-transit-")
	if err != nil {
		f.charge(0)
		return nil, s.run.spoolFailure(err)
	}
	// With no name, the file goes even if the daemon is killed. Windows refuses this, so close tries again.
	_ = os.Remove(f.file.Name())
	if s.files == nil {
		s.files = map[int64]*spoolFile{}
	}
	s.lastID = f.id
	s.files[f.id] = f
	return f, nil
}

// find returns a file that the code names.
func (s *spool) find(id int64) (*spoolFile, *apicall.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[id] == nil || !s.files[id].released.Load() {
		return nil, apicall.Fail(apicall.CodeRequest, "this run has no file %d in transit", id)
	}
	return s.files[id], nil
}

// remove closes a file, and forgets it.
func (s *spool) remove(f *spoolFile) {
	s.mu.Lock()
	delete(s.files, f.id)
	s.mu.Unlock()
	f.close()
}

// end closes all the files, and refuses new ones.
func (s *spool) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	for _, f := range s.files {
		f.close()
	}
	clear(s.files)
}

// charge sets how much of the broker's room the file holds, and reports whether there was that much.
func (f *spoolFile) charge(bytes int64) bool {
	if !f.run.broker.room.change(f.user, bytes-f.charged, f.run.diskBytes()) {
		return false
	}
	f.charged = bytes
	return true
}

func (f *spoolFile) write(data []byte) *apicall.Error {
	f.mu.Lock()
	defer f.mu.Unlock()
	grown := f.size + int64(len(data))
	switch {
	case f.closed:
		return apicall.Fail(apicall.CodeRequest, "the file %d has been closed", f.id)
	case grown > f.run.diskBytes():
		return apicall.Fail(apicall.CodeBudget, "the file is past the disk's limit of %s", size.Format(f.run.diskBytes()))
	case !f.charge(max(grown, minFileCharge)):
		return errNoSpoolRoom
	}
	if _, err := f.file.WriteAt(data, f.size); err != nil {
		return f.run.spoolFailure(err)
	}
	f.sum.Write(data)
	f.size = grown
	return nil
}

// content returns what has been written so far, and its hash.
func (f *spoolFile) content() (_ *io.SectionReader, sha256 string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return io.NewSectionReader(f.file, 0, f.size), hex.EncodeToString(f.sum.Sum(nil))
}

func (f *spoolFile) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	f.closed = true
	_ = f.file.Close()
	_ = os.Remove(f.file.Name())
	f.charge(0)
}
