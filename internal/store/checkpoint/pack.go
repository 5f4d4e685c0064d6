package checkpoint

import (
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// A pack is a chunk that holds pages: their count in one byte, the hash of each, and then all of them under zstd.
// The hashes let a later checkpoint use a pack without unpacking it.

// packPages is as many as fit in a chunk even if they do not compress.
const packPages = 60

var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithWindowSize(chunk.MaxBytes)) // The options are valid.
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(blockBytes))
		return d
	})
)

var errBadPack = fmt.Errorf("%w: some of its pages cannot be read", ErrDamaged)

func encodePack(hashes []pageHash, pages []byte) chunk.Chunk {
	data := []byte{byte(len(hashes))}
	for _, hash := range hashes {
		data = append(data, hash[:]...)
	}
	return chunk.New(compressor().EncodeAll(pages, data))
}

// splitPack returns a pack's hashes, and its pages as they are stored.
func splitPack(data []byte) (hashes []pageHash, compressed []byte, _ error) {
	if len(data) == 0 {
		return nil, nil, errBadPack
	}
	end := 1 + int(data[0])*len(pageHash{})
	if end > len(data) {
		return nil, nil, errBadPack
	}
	for hash := range slices.Chunk(data[1:end], len(pageHash{})) {
		hashes = append(hashes, pageHash(hash))
	}
	return hashes, data[end:], nil
}

// unpack returns a pack's pages. It uses buffer if that is large enough.
func unpack(data, buffer []byte) ([]byte, error) {
	hashes, compressed, err := splitPack(data)
	if err != nil {
		return nil, err
	}
	pages, err := decompressor().DecodeAll(compressed, buffer[:0])
	if err != nil || len(pages) != len(hashes)*pageBytes {
		return nil, errBadPack
	}
	return pages, nil
}
