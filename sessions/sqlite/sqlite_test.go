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
