package snapshot

// PageSize is the unit in which changes are kept.
const PageSize = 4096

// A Page is PageSize bytes of memory.
type Page = [PageSize]byte

var zeroPage Page

// A Delta is an interpreter's memory as the pages that differ from its base. The
// zero Delta is the base itself.
type Delta struct {
	// Pages has an entry for each page from HeapStart on. A nil entry means the base's page or, beyond the
	// end of the base, a page of zeros.
	Pages []*Page
}

// Size is the size of the whole linear memory.
func (d *Delta) Size(base *Base) int { return max(base.Size(), HeapStart+len(d.Pages)*PageSize) }

// Bytes is the size of the pages that d holds.
func (d *Delta) Bytes() (n int) {
	for _, page := range d.Pages {
		if page != nil {
			n += PageSize
		}
	}
	return n
}

// Apply writes d's pages into memory, which must equal the base and be at least [Delta.Size] long.
func (d *Delta) Apply(memory []byte) {
	for i, page := range d.Pages {
		if page != nil {
			copy(memory[HeapStart+i*PageSize:], page[:])
		}
	}
}

// page returns page i of the heap, or zeros beyond its end. The caller must not change it.
func (b *Base) page(i int) []byte {
	if i*PageSize >= len(b.heap) {
		return zeroPage[:]
	}
	return b.heap[i*PageSize:][:PageSize]
}
