package attest

import (
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/record"
)

// A ledger knows a bundle's calls so far, and decides whether another may follow. Signing and verifying both
// use it, so they cannot disagree.
type ledger struct {
	calls int
	// last is the subject of the newest call, and previous is the hash of that call's statement.
	last     subject
	previous string

	// records has the SHA-256 of every record.
	records map[string]bool
	// chains has each session's chain of records, by the session's SHA-256.
	chains map[string]record.Chain
	// digests has the SHA-256 of the record at each position. It comes from the record itself or from a fork
	// that names it as its origin, whichever is added first. The other must then agree.
	digests map[position]string
}

// A position is a session's SHA-256 and the number of one of its calls.
type position struct {
	session  string
	sequence uint64
}

func newLedger() *ledger {
	return &ledger{records: map[string]bool{}, chains: map[string]record.Chain{}, digests: map[position]string{}}
}

// add checks a call's receipt and its position in its session, and then counts the call. Payload is the call's
// statement. If add fails, it changes nothing.
func (l *ledger) add(call *Call, payload []byte) error {
	rec := call.Result.Record
	chain := l.chains[rec.SessionSHA256]
	chain.SessionSHA256 = rec.SessionSHA256
	if err := chain.VerifyCopy(&call.Request, &call.Result); err != nil {
		return err
	}
	if l.records[rec.SHA256] {
		return errors.New("its record is in the bundle already")
	}
	if rec.SessionSHA256 != "" {
		if err := chain.Append(rec); err != nil {
			return err
		}
		here := position{rec.SessionSHA256, rec.Sequence}
		origin := position{rec.Origin.SessionSHA256, rec.Origin.Sequence}
		for at, digest := range map[position]string{here: rec.SHA256, origin: rec.Origin.SHA256} {
			if known, ok := l.digests[at]; ok && known != digest {
				return fmt.Errorf("a fork names another record %d of session %.12s than the bundle has", at.sequence, at.session)
			}
		}
		l.chains[rec.SessionSHA256] = chain
		l.digests[here] = rec.SHA256
		if origin.sequence > 0 {
			l.digests[origin] = rec.Origin.SHA256
		}
	}
	l.records[rec.SHA256] = true
	l.calls++
	l.last = subjectOf(&call.Result)
	l.previous = record.Hash(payload)
	return nil
}
