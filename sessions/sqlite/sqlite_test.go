package sqlite_test

import (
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
		store := Must(sqlite.OpenShared(t.TempDir()))
		t.Cleanup(func() { _ = store.Close() })
		return store
	})
}

func TestAFolderIsEitherSharedOrOneProcesses(t *testing.T) {
	dir := t.TempDir()
	first := Must(sqlite.OpenShared(dir))
	second := Must(sqlite.OpenShared(dir))
	if _, err := sqlite.Open(dir); err == nil {
		t.Error("a shared folder was opened for one process alone")
	}
	Must(0, first.Close())
	Must(0, second.Close())
	defer Must(sqlite.Open(dir)).Close()
	if _, err := sqlite.OpenShared(dir); err == nil {
		t.Error("a folder that one process has alone was shared")
	}
}
