package sqlstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
)

// A column's value is one of these bytes, and then what it says.
const (
	tagPlain = 'p'
	tagZstd  = 'z'
	// tagBlob is followed by an ID and, after a space, a count of rows in the table pieces.
	tagBlob = 'b'
)

const (
	minCompressed = 2 << 10
	// pieceBytes bounds what one transaction writes of values, and so how long it delays others.
	pieceBytes = 1 << 20
	// stagingTime is how long a blob may take to be written and linked.
	stagingTime = time.Hour
)

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pieceBytes)) // The options are valid.
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(64<<20))
		return d
	})
)

func pack(data []byte) []byte {
	if len(data) >= minCompressed {
		if packed := encoder().EncodeAll(data, []byte{tagZstd}); len(packed) < len(data) {
			return packed
		}
	}
	return append([]byte{tagPlain}, data...)
}

// unpack appends to out, and never returns nil without an error.
func unpack(out, value []byte) ([]byte, error) {
	if out == nil {
		out = []byte{}
	}
	if len(value) > 0 && value[0] == tagPlain {
		return append(out, value[1:]...), nil
	}
	if len(value) > 0 && value[0] == tagZstd {
		if out, err := decoder().DecodeAll(value[1:], out); err == nil {
			return out, nil
		}
	}
	return nil, store.ErrDamaged
}

func blobOf(value []byte) (id string, pieces int, ok bool) {
	if len(value) == 0 || value[0] != tagBlob {
		return "", 0, false
	}
	_, err := fmt.Fscan(strings.NewReader(string(value[1:])), &id, &pieces)
	return id, pieces, err == nil
}

func (s *Store) load(ctx context.Context, value []byte) (data []byte, err error) {
	id, pieces, ok := blobOf(value)
	if !ok {
		return unpack(nil, value)
	}
	for place := 0; place < pieces && err == nil; place++ {
		var piece []byte
		err = s.read(ctx, func(c *conn) {
			c.one("SELECT value FROM pieces WHERE blob_id = $1 AND place = $2", []any{id, place}, &piece)
		})
		if err == nil {
			data, err = unpack(data, piece)
		}
	}
	return data, err
}

// A batch prepares the values of one transaction. What would make it large is written
// beforehand, piece by piece, as loose blobs that the transaction then links.
type batch struct {
	store   *Store
	ctx     context.Context
	session string

	inline   int
	blobs    []string
	loosened bool
	err      error
}

func (b *batch) value(data []byte) []byte {
	if len(data) <= pieceBytes {
		if packed := pack(data); len(packed) < minCompressed || b.inline+len(packed) <= pieceBytes {
			b.inline += len(packed)
			return packed
		}
	}
	id, place := rand.Text(), 0
	b.blobs = append(b.blobs, id)
	for piece := range slices.Chunk(data, pieceBytes) {
		if b.err != nil {
			break
		}
		packed := pack(piece)
		b.err = b.store.write(b.ctx, func(c *conn) {
			c.exec("INSERT INTO loose VALUES ($1, $2) ON CONFLICT DO NOTHING", id, time.Now().Add(stagingTime).UnixMicro())
			c.exec("INSERT INTO pieces VALUES ($1, $2, $3, $4)", id, place, b.session, packed)
		})
		place++
	}
	return fmt.Appendf(nil, "%c%s %d", tagBlob, id, place)
}

func (b *batch) parts(parts map[string][]byte) map[string][]byte {
	values := make(map[string][]byte, len(parts))
	for name, data := range parts {
		if values[name] = nil; data != nil {
			values[name] = b.value(data)
		}
	}
	return values
}

// discard lets go of a value that the transaction has deleted.
func (b *batch) discard(c *conn, value []byte) {
	if id, _, ok := blobOf(value); ok {
		c.exec("INSERT INTO loose VALUES ($1, 0) ON CONFLICT DO NOTHING", id)
		b.loosened = true
	}
}

func (b *batch) commit(write func(context.Context, func(*conn)) error, work func(*conn)) error {
	if b.err == nil {
		b.err = write(b.ctx, func(c *conn) {
			work(c)
			for _, id := range b.blobs {
				if !c.exec("DELETE FROM loose WHERE blob_id = $1 AND due > $2", id, time.Now().UnixMicro()) {
					c.fail(store.ErrStale)
				}
			}
		})
	}
	// What these fail to delete stays loose, for a later time.
	ctx := context.WithoutCancel(b.ctx)
	if b.err != nil {
		for _, id := range b.blobs {
			_ = b.store.write(ctx, func(c *conn) { c.exec("UPDATE loose SET due = 0 WHERE blob_id = $1", id) })
		}
	}
	if b.loosened || b.err != nil && len(b.blobs) > 0 {
		_ = b.store.collect(ctx, time.Now().UnixMicro())
	}
	return b.err
}

func (s *Store) collect(ctx context.Context, now int64) (err error) {
	for more := true; more && err == nil; {
		err = s.write(ctx, func(c *conn) {
			var id string
			if more = c.one("SELECT blob_id FROM loose WHERE due <= $1 LIMIT 1", []any{now}, &id); more &&
				!c.exec("DELETE FROM pieces WHERE blob_id = $1 AND place = (SELECT MAX(place) FROM pieces WHERE blob_id = $1)", id) {
				c.exec("DELETE FROM loose WHERE blob_id = $1", id)
			}
		})
	}
	return err
}

// PutAsset implements [store.Store]. It replaces what is there, which mends a damaged asset.
func (s *Store) PutAsset(ctx context.Context, name string, content []byte) error {
	value := pack(content)
	return s.durably(ctx, func(c *conn) {
		c.exec("INSERT INTO assets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2 WHERE assets.value <> $2", name, value)
	})
}

// Asset implements [store.Store].
func (s *Store) Asset(ctx context.Context, name string) ([]byte, error) {
	var value []byte
	if err := s.find(ctx, "SELECT value FROM assets WHERE name = $1", []any{name}, &value); err != nil {
		return nil, err
	}
	return unpack(nil, value)
}

// Secret implements [store.Store]. It reads first, since that works on a full disk.
func (s *Store) Secret(ctx context.Context, name string, fresh []byte) ([]byte, error) {
	name = "secret:" + name
	if secret, err := s.Asset(ctx, name); !errors.Is(err, store.ErrNotFound) {
		return secret, err
	}
	err := s.durably(ctx, func(c *conn) { c.exec("INSERT INTO assets VALUES ($1, $2) ON CONFLICT DO NOTHING", name, pack(fresh)) })
	if err != nil {
		return nil, err
	}
	return s.Asset(ctx, name)
}

func (s *Store) find(ctx context.Context, query string, args []any, into ...any) error {
	return s.read(ctx, func(c *conn) {
		if !c.one(query, args, into...) {
			c.fail(store.ErrNotFound)
		}
	})
}
