package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// This file encrypts a store that was written without encryption.

// A Conversion holds the steps of encrypting an existing store that are particular to one database.
type Conversion struct {
	// CheckRoom, if set, fails if there is too little room to finish.
	CheckRoom func() error
	// Guard, if set, is a statement that makes the database refuse a call whose answer is not encrypted. It is for
	// daemons of the first release, which cannot be detected, and would write what no other can read.
	Guard string
	// Rebuild writes these tables' files anew. It can take far longer than [Dialect.Timeout].
	Rebuild func(ctx context.Context, db *sql.DB, tables []string, logger *slog.Logger) error
}

// An encryptedTable has columns that hold what users sent, or what their code made.
type encryptedTable struct {
	name string
	// key is the primary key. If it has a part's name, that is its last column.
	key         []string
	hasPartName bool
	columns     []string
}

var encryptedTables = []encryptedTable{
	{name: "sessions", key: []string{"id"}, columns: []string{"attributes", "pause"}},
	// The answer comes first, since the guard refuses any change that leaves it as it was.
	{name: "calls", key: []string{"session", "sequence"}, columns: []string{"answer", "record", "request", "files"}},
	{name: "journal", key: []string{"session", "place"}, columns: []string{"entry"}},
	{name: "parts", key: []string{"session", "name"}, hasPartName: true, columns: []string{"value", "summary"}},
	{name: "earlier", key: []string{"session", "until", "name"}, hasPartName: true, columns: []string{"value"}},
	{name: "pieces", key: []string{"blob_id", "place"}, columns: []string{"value"}},
	{name: "chunks", key: []string{"scope", "sha256"}, columns: []string{"value"}},
	{name: "stagings", key: []string{"session", "name"}, columns: []string{"progress"}},
	{name: "templates", key: []string{"name"}, columns: []string{"value"}},
	{name: "assets", key: []string{"name"}, columns: []string{"value"}},
}

// packedColumns are those that [batch.value] writes, and so may only name a blob.
var packedColumns = []string{"answer", "request", "value"}

// encryptAll encrypts each value that is not encrypted yet, about pieceBytes in each transaction.
func (s *Store) encryptAll(ctx context.Context) error {
	const rowBytes = 1024 // A small row still takes time.
	for _, table := range encryptedTables {
		var after []any
		for more := true; more; {
			if err := s.checkRoom(ctx, ForPiece); err != nil {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			var last []any
			err := s.write(ctx, func(c *conn) {
				// An attempt that failed has encrypted nothing.
				last = after
				more = true
				for total := 0; more && total < pieceBytes; {
					var size int
					last, size = s.encryptNextRow(c, table, last)
					more = last != nil
					total += size + rowBytes
				}
			})
			if err != nil {
				return err
			}
			after = last
		}
	}
	return nil
}

// encryptNextRow encrypts the row after a key, or the first if that is nil. It returns the row's key as it was, or
// nil if there is no such row. A row whose name changes may come up again, and is then left as it is.
func (s *Store) encryptNextRow(c *conn, table encryptedTable, after []any) (key []any, size int) {
	keyColumns := strings.Join(table.key, ", ")
	isKey := fmt.Sprintf("(%s) = (%s)", keyColumns, placeholders(len(table.key)))
	query := fmt.Sprintf("SELECT %s, %s FROM %s", keyColumns, strings.Join(table.columns, ", "), table.name)
	if after != nil {
		query += fmt.Sprintf(" WHERE (%s) > (%s)", keyColumns, placeholders(len(table.key)))
	}
	key = make([]any, len(table.key))
	values := make([][]byte, len(table.columns))
	if !c.one(query+" ORDER BY "+keyColumns+" LIMIT 1", after, slices.Concat(pointersTo(key), pointersTo(values))...) {
		return nil, 0
	}
	if table.name == "assets" && key[0] == any(keyringAsset) {
		return key, 0
	}

	update := func(column string, value []byte) {
		c.exec(fmt.Sprintf("UPDATE %s SET %s = $%d WHERE %s", table.name, column, len(key)+1, isKey), slices.Concat(key, []any{value})...)
	}
	for i, value := range values {
		size += len(value)
		_, isEncrypted := s.keys.Decrypt(value)
		_, _, namesBlob := blobOf(value)
		if !isEncrypted && (!namesBlob || !slices.Contains(packedColumns, table.columns[i])) {
			update(table.columns[i], s.keys.Encrypt(value))
		}
	}
	if table.hasPartName {
		stored, _ := key[len(key)-1].([]byte)
		if name, isEncrypted := s.partName(string(stored)); !isEncrypted {
			update("name", s.storedName(name))
		}
	}
	return key, size
}

// rebuild has the database write its files anew, since their unused room may still hold what was not encrypted.
func (s *Store) rebuild(ctx context.Context, logger *slog.Logger) error {
	var tables []string
	for _, table := range encryptedTables {
		tables = append(tables, table.name)
	}
	if err := s.dialect.Conversion.Rebuild(ctx, s.db, tables, logger); err != nil {
		return s.dialect.Explain(err)
	}
	return nil
}

// placeholders returns "$1, $2" and so on.
func placeholders(count int) string {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprint("$", i+1)
	}
	return strings.Join(all, ", ")
}

func pointersTo[T any](values []T) []any {
	pointers := make([]any, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}
