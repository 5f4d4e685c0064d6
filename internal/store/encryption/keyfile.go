package encryption

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrKey is wrapped by every error that says that a store cannot be opened with the keys that were given.
var ErrKey = errors.New("the encryption key")

const howToMakeOne = "make one with: openssl rand -base64 32"

// ReadKeys reads a key file, whose last key is the current one. An empty path gives no keys. No error quotes the file.
func ReadKeys(path string) ([]Key, error) {
	if path == "" {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrKey, err)
	}
	keys, err := parseKeys(content)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrKey, path, err)
	}
	return keys, nil
}

// parseKeys takes a key on each line. It skips blank lines, and comments that start with #.
func parseKeys(content []byte) (keys []Key, _ error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		decode := base64.StdEncoding.DecodeString
		if len(line) == hex.EncodedLen(keyBytes) {
			decode = hex.DecodeString
		}
		key, err := decode(line)
		if err != nil || len(key) != keyBytes {
			return nil, fmt.Errorf("line %d is not %d bytes in base64 or hex: %s", i+1, keyBytes, howToMakeOne)
		}
		keys = append(keys, Key(key))
	}
	if len(keys) == 0 {
		return nil, errors.New("it has no key: " + howToMakeOne)
	}
	return keys, nil
}
