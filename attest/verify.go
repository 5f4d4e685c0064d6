// Package attest signs checked calls into a bundle, and verifies one offline. The daemon holds no
// signing key, so a signature says that its holder got these results and checked their
// receipts. docs/attest.md has the format.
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
	// Call is the place in the bundle of the call at fault, from 1.
	Call int
	// RequestID is that call's, if a good signature vouches for it.
	RequestID string
	Err       error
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

// Verify returns a bundle's calls if it is whole, as this key's holder sealed it. Otherwise its
// error is an [*Error], or that of reading.
func Verify(bundle io.Reader, key ed25519.PublicKey) ([]Call, error) {
	var calls []Call
	if _, _, err := scan(bundle, key, func(call Call) { calls = append(calls, call) }); err != nil {
		return nil, err
	}
	return calls, nil
}

// scan also returns where the seal starts.
func scan(bundle io.Reader, key ed25519.PublicKey, visit func(Call)) (_ *ledger, sealAt int64, _ error) {
	if len(key) != ed25519.PublicKeySize {
		return nil, 0, errors.New("attest: the key is not an Ed25519 key")
	}
	l, lines := newLedger(), bufio.NewReaderSize(bundle, 1<<16)
	for {
		line, err := lines.ReadBytes('\n')
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return nil, 0, err
		case len(line) == 0 && l.calls == 0:
			return nil, 0, &Error{Call: 1, Err: errors.New("the file is empty")}
		case len(line) == 0:
			return nil, 0, &Error{l.calls, l.last.Name, errors.New("no seal follows it, so the bundle's end was cut off")}
		}
		call, sealed, err := l.read(line, key)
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

func (l *ledger) read(line []byte, key ed25519.PublicKey) (call Call, sealed bool, _ error) {
	due := l.calls + 1
	payload, err := unwrap(line, key)
	if err != nil {
		return call, false, &Error{Call: due, Err: err}
	}
	s, err := decodeStatement(payload)
	if err != nil {
		return call, false, &Error{Call: due, Err: err}
	}
	at := s.Predicate
	switch sealed = s.PredicateType == sealType; {
	case sealed && at.Index > l.calls:
		err = fmt.Errorf("the seal names it as the last, but came after call %d: the calls since are missing or out of place", l.calls)
	case sealed && (at.Index != l.calls || at.Previous != l.previous || l.calls == 0):
		err = errors.New("the seal that names it as the last is another bundle's, or an older one")
	case sealed:
	case at.Index < due:
		err = fmt.Errorf("it is repeated or out of place, after call %d", l.calls)
	case at.Index > due:
		err = fmt.Errorf("call %d, which comes before it, is missing or out of place", due)
	case at.Previous != l.previous:
		err = errors.New("it does not follow the call before it: one of the two is from another bundle")
	default:
		if call, err = s.call(); err == nil {
			err = l.add(&call, payload)
		}
	}
	if err != nil {
		return call, false, &Error{at.Index, s.Subject[0].Name, err}
	}
	return call, sealed, nil
}
