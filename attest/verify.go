// Package attest signs checked calls into a file called a bundle, and verifies one offline. The daemon holds
// no signing key, so a signature says that the key's holder got these results and checked their receipts. It
// is not remote attestation.
//
// [Open] returns a [Bundle] to add calls to, and [Verify] reads one back. docs/attest.md has the format.
package attest

import (
	"bufio"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
)

// An Error says why a bundle is refused.
type Error struct {
	// Call is the number of the call at fault, counted from 1. It is also its line in the file.
	Call int
	// RequestID is that call's request ID. It is empty unless a good signature vouches for it.
	RequestID string
	// Err says what is wrong.
	Err error
}

// Error implements error.
func (e *Error) Error() string {
	if e.RequestID == "" {
		return fmt.Sprintf("line %d of the bundle: %v", e.Call, e.Err)
	}
	return fmt.Sprintf("call %d of the bundle (request %s): %v", e.Call, e.RequestID, e.Err)
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// Verify checks a bundle's signatures, receipts and chains, and returns its calls if it is exactly as the
// key's holder sealed it. A bundle that is not gives an [*Error]. An older state of the same bundle also
// verifies.
func Verify(bundle io.Reader, key ed25519.PublicKey) ([]Call, error) {
	var calls []Call
	if _, _, err := scan(bundle, key, func(call Call) { calls = append(calls, call) }); err != nil {
		return nil, err
	}
	return calls, nil
}

// scan verifies a bundle line by line, and passes each call to visit. It returns the ledger of those calls,
// and the offset of the seal.
func scan(bundle io.Reader, key ed25519.PublicKey, visit func(Call)) (_ *ledger, sealAt int64, _ error) {
	if len(key) != ed25519.PublicKeySize {
		return nil, 0, errors.New("attest: the key is not an Ed25519 key")
	}
	l := newLedger()
	lines := bufio.NewReaderSize(bundle, 1<<16)
	for {
		line, err := lines.ReadBytes('\n')
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return nil, 0, err
		case len(line) == 0 && l.calls == 0:
			return nil, 0, &Error{Call: 1, Err: errors.New("the file is empty")}
		case len(line) == 0:
			return nil, 0, &Error{Call: l.calls, RequestID: l.last.Name, Err: errors.New("no seal follows it, so the bundle's end was cut off")}
		}
		call, sealed, err := l.readLine(line, key)
		if err != nil {
			return nil, 0, err
		}
		if sealed {
			if _, err := lines.ReadByte(); !errors.Is(err, io.EOF) {
				return nil, 0, &Error{Call: l.calls + 2, Err: errors.Join(errors.New("it comes after the seal"), err)}
			}
			return l, sealAt, nil
		}
		sealAt += int64(len(line))
		visit(call)
	}
}

// readLine verifies the bundle's next line, which is a call or the seal. It adds a call to the ledger.
func (l *ledger) readLine(line []byte, key ed25519.PublicKey) (call Call, sealed bool, _ error) {
	expected := l.calls + 1
	payload, err := verifyLine(line, key)
	if err != nil {
		return call, false, &Error{Call: expected, Err: err}
	}
	s, err := decodeStatement(payload)
	if err != nil {
		return call, false, &Error{Call: expected, Err: err}
	}
	signed := s.Predicate
	sealed = s.PredicateType == sealType
	switch {
	case sealed && signed.Index > l.calls:
		err = fmt.Errorf("the seal names it as the last, but came after call %d: the calls since are missing or out of place", l.calls)
	case sealed && (signed.Index != l.calls || signed.Previous != l.previous || l.calls == 0):
		err = errors.New("the seal that names it as the last is another bundle's, or an older one")
	case sealed:
		// The seal is good. The other cases are about a call.
	case signed.Index < expected:
		err = fmt.Errorf("it is repeated or out of place, after call %d", l.calls)
	case signed.Index > expected:
		err = fmt.Errorf("call %d, which comes before it, is missing or out of place", expected)
	case signed.Previous != l.previous:
		err = errors.New("it does not follow the call before it: one of the two is from another bundle")
	default:
		if call, err = s.call(); err == nil {
			err = l.add(&call, payload)
		}
	}
	if err != nil {
		return call, false, &Error{Call: signed.Index, RequestID: s.Subject[0].Name, Err: err}
	}
	return call, sealed, nil
}
