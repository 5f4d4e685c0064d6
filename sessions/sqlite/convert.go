package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/sqlstore"
)

// conversion is what encrypting the database at a path needs.
func conversion(path string) sqlstore.Conversion {
	return sqlstore.Conversion{
		CheckRoom: func() error {
			// VACUUM writes the database to a temporary file, and from there to the log. Encrypting adds a little.
			needed := fileSize(path)*5/2 + logBytes
			if free, total := diskSpace(path); total > 0 && free < needed {
				return fmt.Errorf("that needs %s of free disk, and there is %s", size.Format(needed), size.Format(free))
			}
			return nil
		},
		Rebuild: func(ctx context.Context, db *sql.DB, _ []string, _ *slog.Logger) error {
			// The system's temporary folder may be small, or in memory. A pragma takes no parameters.
			folder := "'" + strings.ReplaceAll(filepath.Dir(path), "'", "''") + "'"
			_, err := db.ExecContext(ctx, "PRAGMA temp_store_directory = "+folder+"; VACUUM")
			_, restoring := db.ExecContext(context.WithoutCancel(ctx), "PRAGMA temp_store_directory = ''")
			return errors.Join(err, restoring)
		},
	}
}
