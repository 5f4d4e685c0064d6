package attest

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/record"
)

// KeyID returns the name by which a bundle refers to a key: the SHA-256 of its 32 bytes, in hex.
func KeyID(key ed25519.PublicKey) string { return record.Hash(key) }

// GenerateKey writes a new private key to path, as unencrypted PKCS #8 in PEM that only its owner can read,
// and the public key to path+".pub". It fails if either file exists.
func GenerateKey(path string) (ed25519.PublicKey, error) {
	public, private, _ := ed25519.GenerateKey(nil) // None of these three can fail on such a key.
	privateDER, _ := x509.MarshalPKCS8PrivateKey(private)
	publicDER, _ := x509.MarshalPKIXPublicKey(public)
	if err := createPEM(path, 0o600, "PRIVATE KEY", privateDER); err != nil {
		return nil, err
	}
	if err := createPEM(path+".pub", 0o644, "PUBLIC KEY", publicDER); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return public, nil
}

func createPEM(path string, mode os.FileMode, kind string, der []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err := errors.Join(pem.Encode(file, &pem.Block{Type: kind, Bytes: der}), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// ReadPrivateKey reads a key that [GenerateKey] or `openssl genpkey -algorithm ed25519` wrote.
func ReadPrivateKey(path string) (ed25519.PrivateKey, error) {
	return readKey[ed25519.PrivateKey](path, "PRIVATE KEY", x509.ParsePKCS8PrivateKey)
}

// ReadPublicKey reads an Ed25519 public key in PEM, such as the ".pub" file that [GenerateKey] wrote.
func ReadPublicKey(path string) (ed25519.PublicKey, error) {
	return readKey[ed25519.PublicKey](path, "PUBLIC KEY", x509.ParsePKIXPublicKey)
}

func readKey[Key any](path, kind string, parse func([]byte) (any, error)) (key Key, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return key, err
	}
	block, _ := pem.Decode([]byte(strings.TrimPrefix(string(text), "\uFEFF")))
	if block == nil {
		return key, fmt.Errorf("%s holds no key in PEM", path)
	}
	if block.Type != kind {
		return key, fmt.Errorf("%s holds a %.40q, where a %q is needed", path, block.Type, kind)
	}
	parsed, _ := parse(block.Bytes) // A key that does not parse fails the type assertion too.
	key, ok := parsed.(Key)
	if !ok {
		return key, fmt.Errorf("%s is not an Ed25519 key", path)
	}
	return key, nil
}
