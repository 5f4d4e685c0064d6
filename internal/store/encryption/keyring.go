// Package encryption encrypts what a store keeps, with AES-256-GCM.
//
// The operator's key encrypts only a [Keyring], which is kept in the store and has the keys for the data. So
// changing the operator's key rewrites one row.
package encryption

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"
)

const (
	keyBytes = 32
	// saltBytes is enough that random salts never repeat.
	saltBytes = 24
	// tag starts every encrypted value.
	tag = 'e'
	// headerBytes covers the tag and the number of the data key.
	headerBytes = 1 + 2
)

// A Key is 256 random bits.
type Key [keyBytes]byte

func newKey() (k Key) {
	rand.Read(k[:])
	return k
}

// cipherFor derives a key for one message. With one key and random nonces, GCM is safe for 2^32 messages, which a
// busy daemon writes within a month. A key that is used once can have a fixed nonce.
func (k Key) cipherFor(salt []byte) cipher.AEAD {
	// None of these can fail, since the sizes are right.
	derived, _ := hkdf.Expand(sha256.New, k[:], string(salt), keyBytes)
	block, _ := aes.NewCipher(derived)
	gcm, _ := cipher.NewGCM(block)
	return gcm
}

var fixedNonce [12]byte

// seal appends the salt and the encrypted data to out.
func (k Key) seal(out, salt, data []byte) []byte {
	gcm := k.cipherFor(salt)
	out = slices.Grow(out, saltBytes+len(data)+gcm.Overhead())
	return gcm.Seal(append(out, salt...), fixedNonce[:], data, nil)
}

// open is the inverse of seal. It fails for anything that this key did not seal.
func (k Key) open(sealed []byte) (data []byte, ok bool) {
	if len(sealed) < saltBytes {
		return nil, false
	}
	data, err := k.cipherFor(sealed[:saltBytes]).Open([]byte{}, fixedNonce[:], sealed[saltBytes:], nil)
	return data, err == nil
}

func randomSalt() []byte {
	salt := make([]byte, saltBytes)
	rand.Read(salt)
	return salt
}

// A Keyring has one store's keys. A nil Keyring is that of a store that is not encrypted, and changes nothing.
type Keyring struct {
	// Data has a key for each key that the operator has had. The last one encrypts new values.
	Data []Key
	// Names and NameSalts are for names, which must always be encrypted alike, and so keep their keys.
	Names, NameSalts Key
}

// NewKeyring makes random keys.
func NewKeyring() *Keyring {
	return &Keyring{Data: []Key{newKey()}, Names: newKey(), NameSalts: newKey()}
}

// Rotate adds a key for new values, which whoever had the keyring before does not know.
func (r *Keyring) Rotate() { r.Data = append(r.Data, newKey()) }

// Wrap encrypts the keyring with the operator's key.
func (r *Keyring) Wrap(with Key) []byte {
	encoded, _ := json.Marshal(r) // It has only numbers.
	return with.seal(nil, randomSalt(), encoded)
}

// Unwrap is the inverse of [Keyring.Wrap]. It returns nil if the key is another, or the data is damaged.
func Unwrap(wrapped []byte, with Key) *Keyring {
	var r Keyring
	encoded, ok := with.open(wrapped)
	if !ok || json.Unmarshal(encoded, &r) != nil {
		return nil
	}
	return &r
}

// Encrypt returns the tag, the key's number in two bytes, a salt, and the encrypted value. nil stays nil.
func (r *Keyring) Encrypt(value []byte) []byte {
	if r == nil || value == nil {
		return value
	}
	number := len(r.Data) - 1
	header := binary.BigEndian.AppendUint16([]byte{tag}, uint16(number)) //nolint:gosec // There is a key for each rotation.
	return r.Data[number].seal(header, randomSalt(), value)
}

// Decrypt is the inverse of [Keyring.Encrypt]. It fails for a value that has been changed, or was never encrypted.
func (r *Keyring) Decrypt(value []byte) (_ []byte, ok bool) {
	if r == nil || value == nil {
		return value, true
	}
	if len(value) < headerBytes || value[0] != tag {
		return nil, false
	}
	number := int(binary.BigEndian.Uint16(value[1:]))
	if number >= len(r.Data) {
		return nil, false
	}
	return r.Data[number].open(value[headerBytes:])
}

// EncryptName always gives the same bytes for one name, so that a row can be found by them. The salt is a keyed hash
// of the name, so no two names share a key.
func (r *Keyring) EncryptName(name string) []byte {
	if r == nil {
		return []byte(name)
	}
	hash := hmac.New(sha256.New, r.NameSalts[:])
	hash.Write([]byte(name))
	return r.Names.seal(nil, hash.Sum(nil)[:saltBytes], []byte(name))
}

// DecryptName is the inverse of [Keyring.EncryptName].
func (r *Keyring) DecryptName(encrypted []byte) (_ string, ok bool) {
	if r == nil {
		return string(encrypted), true
	}
	name, ok := r.Names.open(encrypted)
	return string(name), ok
}
