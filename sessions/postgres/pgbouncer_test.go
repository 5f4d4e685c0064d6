//go:build unix

package postgres_test

import (
	"database/sql"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/conformance"
	"github.com/plimsoll-sandbox/plimsoll/server"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func TestThroughPgBouncer(t *testing.T) {
	t.Run("the store", func(t *testing.T) {
		database := NewPostgres(t)
		testStore(t, database, database.NewPgBouncer(t))
	})
	t.Run("replicas", func(t *testing.T) {
		database := NewPostgres(t)
		testReplicas(t, database, database.NewPgBouncer(t))
	})
	t.Run("conformance", func(t *testing.T) {
		store := open(t, NewPostgres(t).NewPgBouncer(t))
		daemon := Serve(t, server.Config{Sessions: sessions.Config{Store: store}, QueueWait: 2 * time.Minute})
		conformance.RunRemote(t, Client(t, daemon.URL, "app"))
	})
}

// The database's own defaults are the wrong ones. A trigger notes what was in force when the store made its tables.
func TestOurSettingsReachTheServer(t *testing.T) {
	const spy = `
		ALTER DATABASE postgres SET synchronous_commit = off;
		ALTER DATABASE postgres SET default_transaction_isolation = serializable;
		CREATE TABLE public.seen (settings TEXT);
		CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO public.seen VALUES (concat_ws(', ', current_setting('synchronous_commit'),
				current_setting('transaction_isolation'), current_setting('idle_in_transaction_session_timeout')));
		END $$;
		CREATE EVENT TRIGGER spy ON ddl_command_end EXECUTE FUNCTION note()`
	for option, want := range map[string]string{
		"":                                 "on, read committed, 2s",
		" synchronous_commit=remote_apply": "remote_apply, read committed, 2s", //nolint:gocritic // The space separates it from the connection string before it.
	} {
		database := NewPostgres(t)
		db := Must(sql.Open("pgx", database.URL))
		Must(db.ExecContext(t.Context(), spy))
		open(t, database.NewPgBouncer(t)+option)
		var got string
		Must(0, db.QueryRowContext(t.Context(), "SELECT string_agg(DISTINCT settings, ' or ') FROM seen").Scan(&got))
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		Must(0, db.Close())
	}
}
