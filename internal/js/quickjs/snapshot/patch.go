package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// A Patch is the stored form of a change to a memory: the heap's count of pages, and then runs
// of new bytes, each as its distance from the end of the last, its length and its content.
// The numbers are unsigned varints.
type Patch []byte

// wordBytes is the unit of a run. A smaller one would spend more on lengths than it saved.
const wordBytes = 8

// A patcher writes a [Patch], page by page in rising order.
type patcher struct {
	out Patch
	// end is the offset in the heap at which the last run ended.
	end int
}

func newPatcher(pages int) *patcher { return &patcher{out: binary.AppendUvarint(nil, uint64(pages))} }

// addPage adds a run for each stretch in which a page differs from what it was.
func (p *patcher) addPage(index int, was, now []byte) {
	same := func(at int) bool {
		return binary.NativeEndian.Uint64(was[at:]) == binary.NativeEndian.Uint64(now[at:])
	}
	for at := 0; at < PageSize; at += wordBytes {
		if same(at) {
			continue
		}
		from := at
		for at < PageSize && !same(at) {
			at += wordBytes
		}
		p.out = binary.AppendUvarint(p.out, uint64(index*PageSize+from-p.end))
		p.out = binary.AppendUvarint(p.out, uint64(at-from))
		p.out = append(p.out, now[from:at]...)
		p.end = index*PageSize + at
	}
}

// Changed returns the indexes of the pages in which memory differs from d. It finds them by
// comparing, which takes time in proportion to the memory but needs nothing from the system
// or from the running code.
func (d *Delta) Changed(base *Base, memory []byte) (pages []int) {
	heap := memory[HeapStart:]
	for i := range len(heap) / PageSize {
		if !bytes.Equal(d.page(base, i), heap[i*PageSize:][:PageSize]) {
			pages = append(pages, i)
		}
	}
	return pages
}

// page returns page i of the memory that d stands for.
func (d *Delta) page(base *Base, i int) []byte {
	if i < len(d.Pages) && d.Pages[i] != nil {
		return d.Pages[i][:]
	}
	return base.page(i)
}

// Capture makes d equal to memory, and returns what that changed. changed is from [Delta.Changed].
func (d *Delta) Capture(base *Base, memory []byte, changed []int) Patch {
	heap := memory[HeapStart:]
	d.grow(len(heap) / PageSize)
	p := newPatcher(len(d.Pages))
	for _, i := range changed {
		now := heap[i*PageSize:][:PageSize]
		p.addPage(i, d.page(base, i), now)
		if d.Pages[i] == nil {
			d.Pages[i] = new(Page)
		}
		copy(d.Pages[i][:], now)
	}
	return p.out
}

// drainBytes is how much of a memory each of Drain's patches covers.
const drainBytes = 4 << 20

// Drain returns patches that together turn the base into memory, of which size bytes are in use. It
// gives each stretch of memory back to the system as it goes, so it needs next to none of its own.
// After that the memory can only be freed.
func Drain(base *Base, memory Memory, size int) (patches []Patch) {
	heap := memory.Reallocate(uint64(size))[HeapStart:]
	var scratch Patch
	for from := 0; from < len(heap); from += drainBytes {
		to := min(from+drainBytes, len(heap))
		p := &patcher{out: binary.AppendUvarint(scratch[:0], uint64(len(heap)/PageSize))}
		for i := from / PageSize; i < to/PageSize; i++ {
			now := heap[i*PageSize:][:PageSize]
			if !bytes.Equal(base.page(i), now) {
				p.addPage(i, base.page(i), now)
			}
		}
		// The first patch is kept even if it is empty, since it has the heap's size.
		if p.end > 0 || from == 0 {
			patches = append(patches, slices.Clone(p.out))
		}
		scratch = p.out
		memory.Discard(HeapStart+from, HeapStart+to)
	}
	return patches
}

// HeapBytes returns the size of the heap after the patch, or at most limit if the patch is damaged.
func (p Patch) HeapBytes(limit int) int {
	pages, _ := binary.Uvarint(p)
	return int(min(pages, uint64(limit/PageSize))) * PageSize
}

func (d *Delta) grow(pages int) { d.Pages = append(d.Pages, make([]*Page, pages-len(d.Pages))...) }

// Whole returns a single patch that turns the base into d.
func (d *Delta) Whole(base *Base) Patch {
	p := newPatcher(len(d.Pages))
	for i, kept := range d.Pages {
		if kept != nil {
			p.addPage(i, base.page(i), kept[:])
		}
	}
	return p.out
}

var errMalformed = errors.New("a patch of the memory is damaged")

// Replay applies a patch to d. It returns an error if the patch is damaged, or would make the heap
// larger than limit bytes. After an error, d may be partly changed.
func (d *Delta) Replay(base *Base, patch Patch, limit int) error {
	// next reads a varint, and reports whether it is well formed and within its bound.
	next := func(most int) (int, bool) {
		value, n := binary.Uvarint(patch)
		patch = patch[max(n, 0):]
		return int(value), n > 0 && value <= uint64(most)
	}
	pages, ok := next(limit / PageSize)
	if !ok || pages < len(d.Pages) {
		return errMalformed
	}
	d.grow(pages)
	for at := 0; len(patch) > 0; {
		skip, skipOK := next(limit)
		length, lengthOK := next(PageSize)
		at += skip
		complete := skipOK && lengthOK && length <= len(patch)
		withinOnePage := at/PageSize < pages && at%PageSize+length <= PageSize
		if !complete || !withinOnePage {
			return errMalformed
		}
		i := at / PageSize
		if d.Pages[i] == nil {
			d.Pages[i] = new(Page(base.page(i)))
		}
		copy(d.Pages[i][at%PageSize:], patch[:length])
		at += length
		patch = patch[length:]
	}
	return nil
}
