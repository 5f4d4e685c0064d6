package testkit

import (
	"crypto/rand"
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"
)

// NewKeyFile returns the path of a file with one random encryption key.
func NewKeyFile(tb testing.TB) string {
	path := filepath.Join(tb.TempDir(), "key")
	AddKey(path)
	return path
}

// AddKey appends a random encryption key to a file, as an operator does to rotate it.
func AddKey(path string) {
	key := make([]byte, 32)
	rand.Read(key)
	file := Must(os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	Must(file.WriteString(base64.StdEncoding.EncodeToString(key) + "\n"))
	Must(0, file.Close())
}
