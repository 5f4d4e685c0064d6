// Package sqlitefile names and opens the SQLite database of a state folder, for the store and for its backups.
package sqlitefile

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // This registers the driver.
)

const (
	// Name is the database's file.
	Name = "sessions.db"
	// Unfinished is what a backup calls that file until all of it is there.
	Unfinished = Name + ".unfinished"
)

// Open opens the database at an absolute path, which may have any characters.
func Open(path string, options url.Values) (*sql.DB, error) {
	source := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: options.Encode(),
	}
	return sql.Open("sqlite", source.String())
}
