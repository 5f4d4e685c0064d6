// Package callers reads and edits the callers file, which says who may call a daemon. The file holds the
// hashes of their tokens, never the tokens.
package callers

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v3"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/yamlfile"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const formatVersion = 1

// File is the file's content.
type File struct {
	Version int               `yaml:"version"`
	Callers map[string]*Entry `yaml:"callers"`
	// EmptyFloors names the callers that have the key minimum_isolation with no value. They have no floor,
	// which may not be what was meant.
	EmptyFloors []string `yaml:"-"`
}

// An Entry is one caller.
type Entry struct {
	// MinimumIsolation is the caller's floor. Zero means that it has none of its own.
	MinimumIsolation sandbox.Isolation `yaml:"minimum_isolation,omitempty"`
	// Tokens has more than one while a rotation's overlap lasts.
	Tokens []Token `yaml:"tokens"`
}

// A Token is the hash of one of a caller's tokens. A plain hash will do, because a
// token is 130 random bits and not a password.
type Token struct {
	SHA256  string    `yaml:"sha256"`
	Created time.Time `yaml:"created,omitempty"`
	// Expires is zero for a token that never does.
	Expires time.Time `yaml:"expires,omitempty"`
}

// Live reports whether the token still works.
func (t Token) Live(now time.Time) bool { return t.Expires.IsZero() || now.Before(t.Expires) }

// DefaultPath is where the file is unless a setting says otherwise.
func DefaultPath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "plimsoll", "callers.yaml"), err
}

// Read loads and checks the file.
func Read(path string) (*File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]*$`)

func checkName(name string) error {
	if len(name) > 64 || !validName.MatchString(name) {
		return fmt.Errorf(`%q is not a caller's name: use up to 64 letters, digits and "._@-"`, name)
	}
	return nil
}

func parse(content []byte) (*File, error) {
	file := &File{Version: formatVersion}
	if err := yamlfile.Decode(content, file); err != nil {
		return nil, err
	}
	if file.Version != formatVersion {
		return nil, fmt.Errorf("it is in format %d, and this release reads format %d", file.Version, formatVersion)
	}
	owners := map[string]string{}
	for name, entry := range file.Callers {
		if err := checkName(name); err != nil {
			return nil, err
		}
		if entry == nil || len(entry.Tokens) == 0 {
			return nil, fmt.Errorf("caller %q has no tokens", name)
		}
		for i := range entry.Tokens {
			hash := strings.ToLower(entry.Tokens[i].SHA256)
			if raw, err := hex.DecodeString(hash); err != nil || len(raw) != 32 {
				return nil, fmt.Errorf("caller %q has a sha256 that is not 64 hex digits", name)
			}
			if other, taken := owners[hash]; taken {
				return nil, fmt.Errorf("callers %q and %q have the same token", other, name)
			}
			entry.Tokens[i].SHA256 = hash
			owners[hash] = name
		}
	}
	file.EmptyFloors = emptyFloors(content)
	return file, nil
}

// emptyFloors reads a file that is known to be valid. It reads it again, because a key with no value
// leaves no trace in a struct.
func emptyFloors(content []byte) (names []string) {
	var file struct{ Callers map[string]map[string]any }
	_ = yaml.Unmarshal(content, &file)
	for name, entry := range file.Callers {
		if floor, present := entry["minimum_isolation"]; present && (floor == nil || floor == "") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Edit lets change modify the file, and writes it back in one step, under a lock against other editors. A file
// that does not exist starts empty. If the file is bad or change fails, the file stays as it was.
func Edit(path string, change func(*File) error) error {
	// Replace the file that a link points to, and not the link.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	file, err := Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = &File{Version: formatVersion}, nil
	}
	if err != nil {
		return err
	}
	if err := change(file); err != nil {
		return err
	}
	var content bytes.Buffer
	encoder := yaml.NewEncoder(&content)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(file), encoder.Close()); err != nil {
		return err
	}
	return privatefs.WriteFile(path, content.Bytes())
}

// Create adds a caller and returns its token.
func (f *File) Create(name string, floor sandbox.Isolation) (token string, err error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	if f.Callers[name] != nil {
		return "", fmt.Errorf("caller %q exists: rotate it for a new token", name)
	}
	if f.Callers == nil {
		f.Callers = map[string]*Entry{}
	}
	f.Callers[name] = &Entry{MinimumIsolation: floor}
	return f.Rotate(name, 0)
}

// Rotate gives a caller a new token. Its old tokens go on working for overlap at most, and those that have
// expired are removed.
func (f *File) Rotate(name string, overlap time.Duration) (token string, err error) {
	entry := f.Callers[name]
	if entry == nil {
		return "", fmt.Errorf("there is no caller %q", name)
	}
	now := time.Now().UTC()
	var kept []Token
	for _, old := range entry.Tokens {
		if end := now.Add(overlap); old.Live(end) {
			old.Expires = end
		}
		if old.Live(now) {
			kept = append(kept, old)
		}
	}
	token = "plm_" + strings.ToLower(rand.Text())
	entry.Tokens = append(kept, Token{SHA256: record.Hash([]byte(token)), Created: now.Truncate(time.Second)}) //nolint:gocritic // kept replaces the list.
	return token, nil
}

// Revoke removes a caller.
func (f *File) Revoke(name string) error {
	if f.Callers[name] == nil {
		return fmt.Errorf("there is no caller %q", name)
	}
	delete(f.Callers, name)
	return nil
}
