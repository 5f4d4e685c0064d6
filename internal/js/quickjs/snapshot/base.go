// Package snapshot holds the state of an interpreter between calls, which is nothing but its linear
// memory. A [Base] is the memory that all interpreters start from, a [Delta] is the pages that one of
// them has changed, and a [Patch] is a change in the form that is stored.
package snapshot

import (
	"bytes"
	"errors"
	"os"
)

// HeapStart is where state begins. Below it is the engine's stack, which is empty
// between calls.
const HeapStart = 1 << 20

// A Base is the memory of an interpreter that has started and run nothing.
type Base struct {
	// heap is the memory from HeapStart on.
	heap []byte
	// file has the same bytes, for memories to map. It is nil on systems where they must copy them.
	file *os.File
	// view is a read-only mapping of file. A page that a memory has not written is the same physical page
	// here, so comparing with view reads half as much RAM as comparing with heap.
	view []byte
}

// NewBase returns a base with that heap, which the caller must not change afterwards.
func NewBase(heap []byte) *Base {
	file, view := share(heap)
	return &Base{heap: heap, file: file, view: view}
}

// Heap returns the memory from HeapStart on.
func (b *Base) Heap() []byte { return b.heap }

// Size is the size of the whole linear memory.
func (b *Base) Size() int { return HeapStart + len(b.heap) }

// Close releases the base's file. Memories that were made from b stay usable. It must not run at the
// same time as [Base.Restore].
func (b *Base) Close() error {
	if b.file == nil {
		return nil
	}
	view := b.view
	b.view = nil
	return errors.Join(unshare(view), b.file.Close())
}

// Memory is one interpreter's linear memory, as wazero takes it.
type Memory interface {
	Reallocate(size uint64) []byte
	Free()
	// ClearStack zeroes everything below HeapStart.
	ClearStack() error
	// Discard gives a stretch back to the system, if it can. What the stretch then holds is not defined.
	Discard(from, to int)
}

// NewMemory returns a private copy of the base that can grow to limit bytes. Where
// the system allows, pages are copied only when they are written.
func (b *Base) NewMemory(limit int) (Memory, error) {
	if b.file != nil {
		return mapMemory(b.file, len(b.heap), limit)
	}
	buffer := make([]byte, b.Size())
	copy(buffer[HeapStart:], b.heap)
	return &copiedMemory{buffer}, nil
}

// Restore makes a memory that has not grown equal to the base again, byte for byte.
// It writes only the pages that differ, so the others stay shared.
func (b *Base) Restore(memory Memory) error {
	heap := memory.Reallocate(uint64(b.Size()))[HeapStart:]
	base := b.view
	if base == nil {
		base = b.heap
	}
	for at := 0; at < len(heap); at += PageSize {
		page := heap[at:][:PageSize]
		want := base[at:][:PageSize]
		if !bytes.Equal(page, want) {
			copy(page, want)
		}
	}
	return memory.ClearStack()
}

// copiedMemory is a [Memory] in Go's heap, for systems that cannot map the base.
type copiedMemory struct{ buffer []byte }

func (m *copiedMemory) Reallocate(size uint64) []byte {
	if extra := int(size) - len(m.buffer); extra > 0 {
		m.buffer = append(m.buffer, make([]byte, extra)...)
	}
	return m.buffer[:size]
}

func (m *copiedMemory) ClearStack() error {
	clear(m.buffer[:HeapStart])
	return nil
}

func (m *copiedMemory) Free() { m.buffer = nil }

func (*copiedMemory) Discard(_, _ int) {}
