package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Check names one step of verification.
type Check string

// The checks, in the order that they are made.
const (
	// CheckRecord fails if there is no record, or its digest does not match its sections.
	CheckRecord Check = "record"
	// CheckRequestID fails if the answer is to another request.
	CheckRequestID Check = "request_id"
	// CheckSection fails if a section does not match the request or the result.
	CheckSection Check = "section"
	// CheckOutput fails if output or a file does not match its own size or hash.
	CheckOutput Check = "output"
	// CheckIsolation fails if the code ran below the floor.
	CheckIsolation Check = "isolation"
	// CheckChain fails if the record is of another session, or out of place in the chain.
	CheckChain Check = "chain"
)

// An Error says that an answer cannot be trusted. The code may have run.
type Error struct {
	Check  Check
	Detail string
}

// Error implements error.
func (e *Error) Error() string {
	return fmt.Sprintf("the answer failed its %s check: %s", e.Check, e.Detail)
}

func fail(check Check, format string, args ...any) error {
	return &Error{Check: check, Detail: fmt.Sprintf(format, args...)}
}

// Verify checks that res is the answer to req, at or above its floor, in the given
// session or, if sessionID is empty, in none. It does not check that the record
// follows the one before: [Chain.Append] does. Any error is an [*Error].
func Verify(req *sandbox.Request, res *sandbox.Result, sessionID string) error {
	var chain Chain
	if sessionID != "" {
		chain = NewChain(sessionID)
	}
	return chain.Verify(req, res)
}

// Verify is like the function [Verify], for a verifier that has only the hash of the session's ID.
func (c Chain) Verify(req *sandbox.Request, res *sandbox.Result) error {
	return c.verify(req, res, knownSections)
}

// VerifyCopy is like [Chain.Verify], for a call that an earlier release may have copied down. Such a copy
// lacks the result's fields that its release did not know, though its record has their sections. Fields that
// are there must still match.
func (c Chain) VerifyCopy(req *sandbox.Request, res *sandbox.Result) error {
	isLater := func(name string) bool { return slices.Contains(laterSections, name) }
	return c.verify(req, res, slices.DeleteFunc(slices.Clone(knownSections), isLater))
}

// verify requires the call to have the fields of each section in the record that is among known.
func (c Chain) verify(req *sandbox.Request, res *sandbox.Result, known []string) error {
	rec := &res.Record
	if rec.SHA256 == "" {
		return fail(CheckRecord, "it has no record")
	}
	if res.RequestID != req.ID {
		return fail(CheckRequestID, "it answers request %q, not %q", res.RequestID, req.ID)
	}
	if err := verifyDigest(rec); err != nil {
		return err
	}
	if err := verifySections(rec.Sections, sections(req, res, rec), known); err != nil {
		return err
	}
	if !consistent(&res.Stdout) || !consistent(&res.Stderr) {
		return fail(CheckOutput, "a stream does not match its own size and hash")
	}
	if floor := max(req.MinimumIsolation, sandbox.IsolationProcess); res.Isolation < floor {
		return fail(CheckIsolation, "the code ran at tier %s, below the floor %s", res.Isolation, floor)
	}
	if c.SessionSHA256 != "" {
		return c.checkSession(rec)
	}
	if rec.SessionSHA256 != "" || rec.Sequence != 0 || rec.PreviousSHA256 != "" {
		return fail(CheckChain, "the code ran in a session, not in a fresh sandbox")
	}
	return nil
}

// Holds checks that rec agrees with its own digests and belongs to this session. It does not check where
// in the chain rec stands. Any error is an [*Error].
func (c Chain) Holds(rec sandbox.Record) error {
	if err := verifyDigest(&rec); err != nil {
		return err
	}
	if !slices.Contains(rec.Sections, chainSection(&rec)) {
		return fail(CheckSection, `section "chain" does not match`)
	}
	listed := slices.DeleteFunc(slices.Clone(rec.Sections), func(s sandbox.Section) bool { return s.Name != "origin" })
	if !slices.Equal(listed, appendOrigin(nil, rec.Origin)) {
		return fail(CheckSection, `section "origin" does not match`)
	}
	return c.checkSession(&rec)
}

// Append checks rec as [Chain.Holds] does, checks that it comes next, and then makes it the chain's end.
// Any error is an [*Error].
func (c *Chain) Append(rec sandbox.Record) error {
	if err := c.Holds(rec); err != nil {
		return err
	}
	if rec.Sequence != c.Sequence+1 {
		return fail(CheckChain, "record %d came where record %d was due", rec.Sequence, c.Sequence+1)
	}
	if rec.PreviousSHA256 != c.SHA256 {
		return fail(CheckChain, "record %d does not name the record before it", rec.Sequence)
	}
	if c.Origin != (sandbox.Origin{}) && rec.Origin != c.Origin {
		return fail(CheckChain, "the first record does not name the record that the fork came from")
	}
	*c = After(rec)
	return nil
}

func (c Chain) checkSession(rec *sandbox.Record) error {
	if rec.SessionSHA256 != c.SessionSHA256 || rec.Sequence == 0 {
		return fail(CheckChain, "the record is not of this session")
	}
	return nil
}

// verifyDigest checks that a record's digest covers its sections, and that they are sorted with no
// repeats.
func verifyDigest(rec *sandbox.Record) error {
	for i := 1; i < len(rec.Sections); i++ {
		if rec.Sections[i-1].Name >= rec.Sections[i].Name {
			return fail(CheckRecord, "its sections are out of order")
		}
	}
	if digestOf(rec.Sections) != rec.SHA256 {
		return fail(CheckRecord, "the record's digest does not match its sections")
	}
	return nil
}

// verifySections compares the sections that a record lists with those computed from the call.
func verifySections(listed, computed []sandbox.Section, known []string) error {
	for _, want := range computed {
		if !slices.Contains(listed, want) {
			return fail(CheckSection, "section %q does not match", want.Name)
		}
	}
	for _, got := range listed {
		// A newer daemon may add sections about the result, which this version skips. An unknown section
		// about the request would mean that something ran which the caller did not send.
		mustMatch := slices.Contains(known, got.Name) || strings.HasPrefix(got.Name, "request")
		if mustMatch && !slices.Contains(computed, got) {
			return fail(CheckSection, "section %q should not be there", got.Name)
		}
	}
	return nil
}

// consistent reports whether a stream matches its own size and hash. One that was cut cannot be checked.
func consistent(o *sandbox.Output) bool {
	if o.Truncated() {
		return true
	}
	return int64(len(o.Head)) == o.TotalBytes && len(o.Tail) == 0 && Hash(o.Head) == o.SHA256
}
