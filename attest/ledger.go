package attest

import (
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/record"
)

// A ledger holds the rules that a bundle's calls obey, for writer and reader alike.
type ledger struct {
	calls int
	// last is the newest call's subject, and previous the hash of its statement.
	last     subject
	previous string

	records map[string]bool
	chains  map[string]record.Chain
	// digests has each place that a record holds or that a fork names, whichever came first.
	digests map[place]string
}

type place struct {
	session  string
	sequence uint64
}

func newLedger() *ledger {
	return &ledger{records: map[string]bool{}, chains: map[string]record.Chain{}, digests: map[place]string{}}
}

// add checks a call's receipt and its place, and changes nothing if it fails.
func (l *ledger) add(call *Call, payload []byte) error {
	rec := call.Result.Record
	chain := l.chains[rec.SessionSHA256]
	chain.SessionSHA256 = rec.SessionSHA256
	if err := chain.Verify(&call.Request, &call.Result); err != nil {
		return err
	}
	if l.records[rec.SHA256] {
		return errors.New("its record is in the bundle already")
	}
	if rec.SessionSHA256 != "" {
		if err := chain.Append(rec); err != nil {
			return err
		}
		here, origin := place{rec.SessionSHA256, rec.Sequence}, place{rec.Origin.SessionSHA256, rec.Origin.Sequence}
		for at, digest := range map[place]string{here: rec.SHA256, origin: rec.Origin.SHA256} {
			if known, ok := l.digests[at]; ok && known != digest {
				return fmt.Errorf("a fork names another record %d of session %.12s than the bundle has", at.sequence, at.session)
			}
		}
		l.chains[rec.SessionSHA256], l.digests[here] = chain, rec.SHA256
		if origin.sequence > 0 {
			l.digests[origin] = rec.Origin.SHA256
		}
	}
	l.records[rec.SHA256] = true
	l.calls, l.last, l.previous = l.calls+1, subjectOf(&call.Result), record.Hash(payload)
	return nil
}
