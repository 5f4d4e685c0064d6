package web

import (
	"crypto/hmac"
	"crypto/md5"  //nolint:gosec // Cells ask for it by name.
	"crypto/sha1" //nolint:gosec // Cells ask for it by name.
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"crypto/subtle"
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
)

func findHash(name string) (func() hash.Hash, error) {
	switch name {
	case "md5":
		return md5.New, nil
	case "sha1":
		return sha1.New, nil
	case "sha224":
		return sha256.New224, nil
	case "sha256":
		return sha256.New, nil
	case "sha384":
		return sha512.New384, nil
	case "sha512":
		return sha512.New, nil
	case "sha512-224":
		return sha512.New512_224, nil
	case "sha512-256":
		return sha512.New512_256, nil
	case "sha3-224":
		return func() hash.Hash { return sha3.New224() }, nil
	case "sha3-256":
		return func() hash.Hash { return sha3.New256() }, nil
	case "sha3-384":
		return func() hash.Hash { return sha3.New384() }, nil
	case "sha3-512":
		return func() hash.Hash { return sha3.New512() }, nil
	}
	return nil, errors.New("unknown hash")
}

// A resumable hash can save and load its state. The guest keeps that state between calls, so a hash in
// progress is part of its snapshot.
type resumable interface {
	hash.Hash
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// hashUpdate returns the state after data. An empty state starts a hash.
func hashUpdate(name string, state, data []byte) ([]byte, error) {
	return resume(name, state, data, resumable.MarshalBinary)
}

// hashDigest returns the sum after data.
func hashDigest(name string, state, data []byte) ([]byte, error) {
	return resume(name, state, data, func(h resumable) ([]byte, error) { return h.Sum(nil), nil })
}

// resume loads a hash's state, writes data to it, and returns what finish makes of it.
func resume(name string, state, data []byte, finish func(resumable) ([]byte, error)) (_ []byte, err error) {
	// The state comes from the guest, and SHA-3 can panic on a bad state that UnmarshalBinary accepted.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("hashing: %v", cause)
		}
	}()
	newHash, err := findHash(name)
	if err != nil {
		return nil, err
	}
	h, ok := newHash().(resumable)
	if !ok {
		return nil, errors.New("the hash cannot save its state")
	}
	if len(state) > 0 {
		if err := h.UnmarshalBinary(state); err != nil {
			return nil, err
		}
	}
	if _, err := h.Write(data); err != nil {
		return nil, err
	}
	return finish(h)
}

func hostPBKDF2(a quickjs.Args) (any, error) {
	p, err := copyArgs(a, 3)
	if err != nil {
		return nil, err
	}
	monitor := a.Monitor()
	interrupted := func() bool { return monitor == nil || monitor.Poll() }
	return pbkdf2(string(p[0]), p[1], p[2], a.Int(3), a.Int(4), interrupted)
}

// pbkdf2 follows RFC 8018. It is here because crypto/pbkdf2 cannot be interrupted.
func pbkdf2(name string, password, salt []byte, iterations, length int, interrupted func() bool) ([]byte, error) {
	newHash, err := findHash(name)
	if err != nil {
		return nil, err
	}
	if iterations < 1 || length < 0 || length > maxPiece {
		return nil, outOfRange("pbkdf2 needs at least one iteration and a key of at most %d bytes", maxPiece)
	}
	// In FIPS mode some hashes are forbidden. This gives an error for them, where hmac.New would panic.
	if _, err := hashDigest(name, nil, nil); err != nil {
		return nil, err
	}
	mac := hmac.New(newHash, password)
	key := make([]byte, 0, length+mac.Size())
	for index := uint32(1); len(key) < length; index++ {
		block := make([]byte, mac.Size())
		link := binary.BigEndian.AppendUint32(append([]byte{}, salt...), index)
		for i := range iterations {
			if i%256 == 0 && interrupted() {
				return nil, errors.New("interrupted") // The next poll unwinds whatever catches this.
			}
			mac.Reset()
			mac.Write(link)
			link = mac.Sum(link[:0])
			subtle.XORBytes(block, block, link)
		}
		key = append(key, block...)
	}
	return key[:length], nil
}
