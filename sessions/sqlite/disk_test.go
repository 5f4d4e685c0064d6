package sqlite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlstore"
)

// Asking the database for its free pages waits for its connection, which a scrub holds while it empties the log.
func TestAScrubDuringACheckTakesNoRoom(t *testing.T) {
	for logSize, want := range map[int64]error{10 << 20: nil, 1 << 20: store.ErrFull} {
		database := filepath.Join(t.TempDir(), "sessions.db")
		log := database + "-wal"
		if err := os.WriteFile(log, make([]byte, logSize), 0o600); err != nil {
			t.Fatal(err)
		}
		d := newDisk(database, func(context.Context) (int64, error) { return 100 << 20, os.Truncate(log, 0) })
		// The reserve is spent, and the disk has only what the log gives up.
		d.space = func(string) (free, total int64) { return logSize - fileSize(log), 200 << 20 }
		if err := d.CheckRoom(t.Context(), sqlstore.ForPiece); !errors.Is(err, want) {
			t.Errorf("with a log of %d bytes, got %v", logSize, err)
		}
	}
}
