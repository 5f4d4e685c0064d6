package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/encryption"
)

// This file unlocks an encrypted store, turns encryption on, and rotates the key.

// keyringAsset is the row of the table "assets" that only an encrypted store has. Its value is one of the two
// stages below, and then the wrapped keyring.
const keyringAsset = "encryption"

const (
	// stageConverting means that some rows may not have been encrypted yet.
	stageConverting = 'c'
	stageDone       = 'd'
)

var (
	errNoKey     = fmt.Errorf("%w is missing: the store is encrypted, so set PLIMSOLL_ENCRYPTION_KEY_FILE", encryption.ErrKey)
	errWrongKey  = fmt.Errorf("%w is wrong: no key in the file opens the store", encryption.ErrKey)
	errNotAlone  = fmt.Errorf("%w cannot be set or rotated while another process has the store: stop the others first", encryption.ErrKey)
	errKeyChange = errors.New("another daemon has changed the store's encryption: restart this one with the same key file")
)

// Encryption is what a process knows as it opens a store.
type Encryption struct {
	// Keys are the operator's, with the current one last. With none, the store must not be encrypted.
	Keys []encryption.Key
	// Alone reports whether no other process has the store, or can open it before [Store.Unlock] returns.
	Alone bool
	// Logger, if set, is told of each change to the encryption.
	Logger *slog.Logger
}

// Unlock gives the store its keyring, and brings its encryption up to the operator's current key. A missing or a
// wrong key changes nothing. After an error, close the store.
func (s *Store) Unlock(ctx context.Context, e Encryption) error {
	e.Logger = cmp.Or(e.Logger, slog.New(slog.DiscardHandler))
	err := s.loadKeyring(ctx, e)
	s.unlocked = true
	return err
}

func (s *Store) loadKeyring(ctx context.Context, e Encryption) error {
	var row []byte
	if err := s.withConn(ctx, func(c *conn) { row = readKeyringRow(c) }); err != nil {
		return err
	}
	s.keyringRow = row
	switch {
	case row == nil && len(e.Keys) == 0:
		return nil
	case len(e.Keys) == 0:
		return errNoKey
	}
	current := e.Keys[len(e.Keys)-1]
	if row == nil {
		s.keys = encryption.NewKeyring()
		return s.turnOn(ctx, e, current)
	}
	for _, key := range slices.Backward(e.Keys) {
		s.keys = encryption.Unwrap(row[1:], key)
		switch {
		case s.keys == nil:
			continue
		case row[0] == stageConverting:
			return s.turnOn(ctx, e, current)
		case key != current:
			return s.rotate(ctx, e, current)
		}
		return nil
	}
	return errWrongKey
}

// readKeyringRow returns nil if the store is not encrypted.
func readKeyringRow(c *conn) (row []byte) {
	if c.one("SELECT value FROM assets WHERE name = $1", []any{keyringAsset}, &row) && len(row) == 0 {
		c.fail(fmt.Errorf("%w: its keyring is empty", store.ErrDamaged))
	}
	return row
}

// turnOn encrypts all that the store has. After a crash it can be done again.
func (s *Store) turnOn(ctx context.Context, e Encryption, current encryption.Key) error {
	if !e.Alone {
		return errNotAlone
	}
	// Once it has begun, the store cannot be opened until it has finished, not even to make room.
	if check := s.dialect.Conversion.CheckRoom; check != nil {
		if err := check(); err != nil {
			return fmt.Errorf("the store cannot be encrypted: %w", err)
		}
	}
	e.Logger.InfoContext(ctx, "encrypting the store, which serves nothing until that is done")
	err := s.writeKeyring(ctx, stageConverting, current)
	if err == nil {
		err = s.encryptAll(ctx)
	}
	if err == nil {
		err = s.rebuild(ctx, e.Logger)
	}
	if err == nil {
		err = s.writeKeyring(ctx, stageDone, current)
	}
	if err != nil {
		return fmt.Errorf("encrypting the store, which goes on at the next start: %w", err)
	}
	e.Logger.InfoContext(ctx, "the store is encrypted")
	return nil
}

func (s *Store) rotate(ctx context.Context, e Encryption, current encryption.Key) error {
	if !e.Alone {
		return errNotAlone
	}
	s.keys.Rotate()
	if err := s.writeKeyring(ctx, stageDone, current); err != nil {
		return err
	}
	e.Logger.InfoContext(ctx, "the store's key has been rotated: the key file's older keys are now needed only for older backups")
	return nil
}

func (s *Store) writeKeyring(ctx context.Context, stage byte, with encryption.Key) error {
	row := append([]byte{stage}, s.keys.Wrap(with)...)
	err := s.withReserve(s.writeDurably)(ctx, func(c *conn) {
		c.exec("INSERT INTO assets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2", keyringAsset, row)
		if guard := s.dialect.Conversion.Guard; guard != "" && stage == stageConverting {
			c.exec(guard)
		}
	})
	if err == nil {
		s.keyringRow = row
	}
	return err
}

// attach readies a new connection. A process that had lost all its connections looked as if it had stopped, so the
// store's encryption may have been changed meanwhile. It would then write what the others cannot read.
func (s *Store) attach(c *conn) {
	if s.dialect.Attach == "" {
		return
	}
	c.exec(s.dialect.Attach)
	if s.unlocked && !bytes.Equal(readKeyringRow(c), s.keyringRow) {
		c.fail(errKeyChange)
	}
}

// decrypt is for a column whose reader finds damage by itself. What cannot be decrypted becomes one byte that is
// valid in no format, so that it costs the session no more than other damage does.
func (s *Store) decrypt(value []byte) []byte {
	data, ok := s.keys.Decrypt(value)
	if !ok {
		return []byte{0xff}
	}
	return data
}

// storedName returns a part's name as its column has it. Its kind, up to the first colon, is never encrypted, so
// that parts can be listed by kind.
func (s *Store) storedName(name string) []byte {
	kind := kindOf(name)
	if kind == "" {
		return blob(name) // Such a name is one of a provider's own, and says nothing.
	}
	return append(blob(kind), s.keys.EncryptName(name[len(kind):])...)
}

// partName is the inverse of storedName. It reports false, with the name as it is stored, if that is damaged or
// not encrypted.
func (s *Store) partName(stored string) (_ string, ok bool) {
	kind := kindOf(stored)
	if kind == "" {
		return stored, true
	}
	rest, ok := s.keys.DecryptName([]byte(stored[len(kind):]))
	if !ok {
		return stored, false
	}
	return kind + rest, true
}

func kindOf(name string) string { return name[:strings.IndexByte(name, ':')+1] }
