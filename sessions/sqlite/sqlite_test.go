package sqlite_test

import (
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/storetest"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
	"github.com/plimsoll-sandbox/plimsoll/sessions/sqlite"
)

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) sessions.Store {
		store := Must(sqlite.Open(t.TempDir() + "/odd ?#% name"))
		t.Cleanup(func() { _ = store.Close() })
		return store
	})
}

func TestSharedStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) sessions.Store {
		t.Parallel() // Some of these wait for a lease to run out.
		store := Must(sqlite.OpenWith(t.Context(), sqlite.Config{Dir: t.TempDir(), Shared: true}))
		t.Cleanup(func() { _ = store.Close() })
		return store
	})
}

func TestAFolderIsEitherSharedOrOneProcesses(t *testing.T) {
	dir := t.TempDir()
	shared := sqlite.Config{Dir: dir, Shared: true}
	first := Must(sqlite.OpenWith(t.Context(), shared))
	second := Must(sqlite.OpenWith(t.Context(), shared))
	if _, err := sqlite.Open(dir); err == nil {
		t.Error("a shared folder was opened for one process alone")
	}
	Must(0, first.Close())
	Must(0, second.Close())
	defer Must(sqlite.Open(dir)).Close()
	if _, err := sqlite.OpenWith(t.Context(), shared); err == nil {
		t.Error("a folder that one process has alone was shared")
	}
}

func TestEncryptedStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) sessions.Store {
		store := Must(sqlite.OpenWith(t.Context(), sqlite.Config{Dir: t.TempDir(), KeyFile: NewKeyFile(t)}))
		t.Cleanup(func() { _ = store.Close() })
		return store
	})
}

func TestASharedStoreIsEncryptedOnlyByAProcessThatIsAlone(t *testing.T) {
	config := sqlite.Config{Dir: t.TempDir(), Shared: true}
	other := Must(sqlite.OpenWith(t.Context(), config))
	config.KeyFile = NewKeyFile(t)
	if _, err := sqlite.OpenWith(t.Context(), config); err == nil || !strings.Contains(err.Error(), "stop the others first") {
		t.Error("got", err)
	}
	Must(0, other.Close())
	defer Must(sqlite.OpenWith(t.Context(), config)).Close()
	defer Must(sqlite.OpenWith(t.Context(), config)).Close()
}
