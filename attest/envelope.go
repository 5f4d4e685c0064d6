package attest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
)

const payloadType = "application/vnd.in-toto+json"

// An envelope is DSSE's, as one line of a bundle.
type envelope struct {
	PayloadType string       `json:"payloadType"`
	Payload     []byte       `json:"payload"`
	Signatures  [1]signature `json:"signatures"`
}

type signature struct {
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}

// signed is DSSE's pre-authentication encoding.
func signed(payload []byte) []byte {
	return append(fmt.Appendf(nil, "DSSEv1 %d %s %d ", len(payloadType), payloadType, len(payload)), payload...)
}

func (e *envelope) line() []byte {
	line, _ := json.Marshal(e) // It has only strings and bytes.
	return append(line, '\n')
}

func wrap(payload []byte, key ed25519.PrivateKey) []byte {
	sig := signature{KeyID(key.Public().(ed25519.PublicKey)), ed25519.Sign(key, signed(payload))}
	return (&envelope{payloadType, payload, [1]signature{sig}}).line()
}

// unwrap takes a line only as wrap wrote it, so that no two parsers can read it differently.
func unwrap(line []byte, key ed25519.PublicKey) (payload []byte, _ error) {
	var e envelope
	sig := &e.Signatures[0]
	switch {
	case bytes.HasSuffix(line, []byte("\r\n")):
		return nil, errors.New("its line ends were changed to CRLF: copy the file as binary")
	case json.Unmarshal(line, &e) != nil || e.PayloadType != payloadType || !bytes.Equal(e.line(), line):
		return nil, errors.New("it is cut short or changed, or is no envelope of a bundle")
	case sig.KeyID != KeyID(key):
		return nil, fmt.Errorf("it names the key %.16q, and the one given is %.16q", sig.KeyID, KeyID(key))
	case !ed25519.Verify(key, signed(e.Payload), sig.Sig):
		return nil, errors.New("its signature does not match: it was changed")
	}
	return e.Payload, nil
}
