package sqlstore

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
)

//go:embed format1.sql
var format1 string

//go:embed format2.sql
var format2 string

// migrations[i] turns format i into format i+1. A released one never changes.
var migrations = []string{format1, format2}

const formatTable = "CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL)"

func checkFormat(version, newest int) error {
	if version > newest || version < 0 {
		return fmt.Errorf("the store has format %d, and this release knows only up to %d: upgrade it", version, newest)
	}
	return nil
}

// migrate applies the steps that the database has not had yet, all in one transaction.
func (s *Store) migrate(ctx context.Context, steps []string) error {
	return s.withReserve(s.writeDurably)(ctx, func(c *conn) {
		// The scripts are written with SQLite's names for the types.
		types := strings.NewReplacer(" BLOB", " "+s.dialect.Blob, " TEXT", " "+s.dialect.Text)
		run := func(script string) {
			if c.err == nil && script != "" {
				_, c.err = c.link.ExecContext(c.ctx, types.Replace(script))
			}
		}
		run(s.dialect.MigrationLock)
		run(formatTable)
		var version int
		if !c.one("SELECT version FROM format", nil, &version) {
			c.exec("INSERT INTO format VALUES (0)")
		}
		if err := checkFormat(version, len(steps)); err != nil {
			c.fail(err)
			return
		}
		for _, step := range steps[version:] {
			run(step)
		}
		// The version is written even if it has not changed, which proves that the store can be written to.
		c.exec("UPDATE format SET version = $1", len(steps))
	})
}
