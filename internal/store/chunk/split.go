package chunk

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding"
	"hash/maphash"
	"io"
	"slices"
)

// This file cuts a file again after a change. Finding cuts and taking SHA-256 are each several times slower
// than a quick hash, so they are done only where the quick hash shows a change.

// seed is secret, so guest code cannot aim for two chunks with one quick hash.
var seed = maphash.MakeSeed()

// A Memo is what [Split] learnt of a file, which speeds up the next Split of that file. It is valid only in
// this process, and the zero Memo knows nothing.
type Memo struct {
	// Fingerprint is what [Fingerprint] would give for the file.
	Fingerprint uint64
	chunks      []memoChunk
}

type memoChunk struct {
	key
	ref Ref
	// wholeSoFar is the state of the whole file's SHA-256 at the end of this chunk.
	wholeSoFar []byte
}

// A key recognises a chunk. The quick hash also covers the byte after it, on which the cut depends.
type key struct {
	size  int
	quick uint64
}

func keyOf(window []byte, size int) key {
	return key{size: size, quick: maphash.Bytes(seed, window[:min(size+1, len(window))])}
}

// Split cuts a file as [Cut] does, passes each chunk to each, and returns their list. each must not keep the data.
func Split(from io.Reader, earlier Memo, each func(Chunk) error) (*List, Memo, error) {
	list := &List{}
	memo := Memo{chunks: make([]memoChunk, 0, len(earlier.chunks))}
	whole := sha256.New()
	unchangedSoFar := true
	err := earlier.recut(from, func(data []byte, k key, known *memoChunk) error {
		place := len(memo.chunks)
		unchangedSoFar = unchangedSoFar && place < len(earlier.chunks) && earlier.chunks[place].key == k
		next := memoChunk{key: k}
		if known != nil {
			next.ref = known.ref
		} else {
			next.ref = New(data).Ref
		}
		// SHA-256's state can always be saved, and restored from what it saved.
		if unchangedSoFar {
			next.wholeSoFar = earlier.chunks[place].wholeSoFar
			_ = whole.(encoding.BinaryUnmarshaler).UnmarshalBinary(next.wholeSoFar)
		} else {
			whole.Write(data)
			next.wholeSoFar, _ = whole.(encoding.BinaryMarshaler).MarshalBinary()
		}
		memo.chunks = append(memo.chunks, next)
		memo.Fingerprint = fold(memo.Fingerprint, k)
		list.Refs = append(list.Refs, next.ref)
		return each(Chunk{Ref: next.ref, Data: data})
	})
	whole.Sum(list.SHA256[:0])
	return list, memo, err
}

// Fingerprint is a quick hash of a file, for telling whether it has changed. It is valid only in this process.
func Fingerprint(from io.Reader, earlier Memo) (fingerprint uint64, _ error) {
	err := earlier.recut(from, func(_ []byte, k key, _ *memoChunk) error {
		fingerprint = fold(fingerprint, k)
		return nil
	})
	return fingerprint, err
}

func fold(sofar uint64, next key) uint64 {
	return maphash.Comparable(seed, [2]uint64{sofar, next.quick})
}

// recut passes each chunk of a file to each, with the memo's entry for it, or nil. After a chunk that it
// knows, it first tries the one that followed it before.
func (m Memo) recut(from io.Reader, each func(data []byte, k key, known *memoChunk) error) error {
	places := make(map[key]int, len(m.chunks))
	for place, c := range slices.Backward(m.chunks) {
		places[c.key] = place // Of chunks that repeat, the first has the likeliest follower.
	}
	chunker, err := newChunker(nil)
	if err != nil {
		return err
	}
	reader := bufio.NewReaderSize(from, 4*MaxBytes)
	expected := 0
	for {
		window, err := reader.Peek(MaxBytes + 1)
		if ignoreEOF(err) != nil || len(window) == 0 {
			return ignoreEOF(err)
		}
		k, ok := m.startsWith(window, expected)
		if !ok {
			chunker.Reset(bytes.NewReader(window))
			data, _ := chunker.Next() // Memory does not fail.
			k = keyOf(window, len(data))
		}
		var known *memoChunk
		expected = len(m.chunks)
		if place, ok := places[k]; ok {
			known = &m.chunks[place]
			expected = place + 1
		}
		if err := each(window[:k.size], k, known); err != nil {
			return err
		}
		_, _ = reader.Discard(k.size) // These bytes are in the buffer.
	}
}

// startsWith returns the key of the memo's chunk at a place, and whether window starts with that chunk.
func (m Memo) startsWith(window []byte, place int) (key, bool) {
	if place >= len(m.chunks) || m.chunks[place].size > len(window) {
		return key{}, false
	}
	want := m.chunks[place].key
	return want, keyOf(window, want.size) == want
}
