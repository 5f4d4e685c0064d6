package attest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
)

const payloadType = "application/vnd.in-toto+json"

// An envelope is one line of a bundle: a payload and its signature, in the DSSE format.
type envelope struct {
	PayloadType string       `json:"payloadType"`
	Payload     []byte       `json:"payload"`
	Signatures  [1]signature `json:"signatures"`
}

type signature struct {
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}

// preAuthEncoding returns the bytes that DSSE signs for a payload.
func preAuthEncoding(payload []byte) []byte {
	return append(fmt.Appendf(nil, "DSSEv1 %d %s %d ", len(payloadType), payloadType, len(payload)), payload...)
}

func (e *envelope) line() []byte {
	line, _ := json.Marshal(e) // It has only strings and bytes.
	return append(line, '\n')
}

// signLine signs a payload, and returns its envelope as a line.
func signLine(payload []byte, key ed25519.PrivateKey) []byte {
	sig := signature{
		KeyID: KeyID(key.Public().(ed25519.PublicKey)),
		Sig:   ed25519.Sign(key, preAuthEncoding(payload)),
	}
	e := envelope{PayloadType: payloadType, Payload: payload, Signatures: [1]signature{sig}}
	return e.line()
}

// verifyLine checks a line's signature, and returns its payload. The line must be byte for byte what signLine
// would write, so that no two JSON parsers can read it differently.
func verifyLine(line []byte, key ed25519.PublicKey) (payload []byte, _ error) {
	var e envelope
	sig := &e.Signatures[0]
	switch {
	case bytes.HasSuffix(line, []byte("\r\n")):
		return nil, errors.New("its line ends were changed to CRLF: copy the file as binary")
	case json.Unmarshal(line, &e) != nil || e.PayloadType != payloadType || !bytes.Equal(e.line(), line):
		return nil, errors.New("it is cut short or changed, or is no envelope of a bundle")
	case sig.KeyID != KeyID(key):
		return nil, fmt.Errorf("it names the key %.16q, and the one given is %.16q", sig.KeyID, KeyID(key))
	case !ed25519.Verify(key, preAuthEncoding(e.Payload), sig.Sig):
		return nil, errors.New("its signature does not match: it was changed")
	}
	return e.Payload, nil
}
