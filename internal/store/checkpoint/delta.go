package checkpoint

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// pageBytes is the unit in which images are compared. A runtime writes memory as whole pages, in no fixed place.
const pageBytes = 4 << 10

// A pageHash names a page by its content. Guest code chooses that content, so the hash is a cryptographic one.
type pageHash [16]byte

func hashPage(page []byte) pageHash {
	sum := sha256.Sum256(page)
	return pageHash(sum[:len(pageHash{})])
}

// A Delta describes an image as pages of blocks. The first blocks are the template's, and the others are packs.
type Delta struct {
	Template string    `json:"template"`
	Packs    []packRef `json:"packs"`
	Files    []file    `json:"files"`
}

// A packRef is a [chunk.Ref] in a form that JSON keeps short.
type packRef struct {
	SHA256 []byte `json:"sha256"`
	Size   int    `json:"size"`
}

type file struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Runs give the file's pages in order. The last page is filled up with zeros.
	Runs []run `json:"runs"`
}

// A run is a block's number, the first of some pages that follow each other in that block, and their count.
type run [3]int32

func (r run) block() int { return int(r[0]) }
func (r run) first() int { return int(r[1]) }
func (r run) pages() int { return int(r[2]) }

// A place is where one page is.
type place struct{ block, page int32 }

// add appends a page to the file.
func (f *file) add(at place) {
	if len(f.Runs) > 0 {
		last := &f.Runs[len(f.Runs)-1]
		if last.block() == int(at.block) && last.first()+last.pages() == int(at.page) {
			last[2]++
			return
		}
	}
	f.Runs = append(f.Runs, run{at.block, at.page, 1})
}

// Encode returns the value of [PartDelta].
func (d *Delta) Encode() []byte {
	value, _ := json.Marshal(d)
	return value
}

// DecodeDelta is the inverse of [Delta.Encode].
func DecodeDelta(value []byte) (*Delta, error) {
	var d Delta
	if json.Unmarshal(value, &d) != nil || !d.wellFormed() {
		return nil, fmt.Errorf("%w: its list of pages cannot be read", ErrDamaged)
	}
	return &d, nil
}

func (d *Delta) wellFormed() bool {
	for _, pack := range d.Packs {
		if len(pack.SHA256) != sha256.Size || pack.Size <= 0 || pack.Size > chunk.MaxBytes {
			return false
		}
	}
	for _, f := range d.Files {
		var pages int64
		for _, r := range f.Runs {
			if r.block() < 0 || r.first() < 0 || r.pages() <= 0 {
				return false
			}
			pages += int64(r.pages())
		}
		if !isPlainName(f.Name) || f.Size < 0 || pages != pagesIn(f.Size) {
			return false
		}
	}
	return isPlainName(d.Template)
}

// Refs returns the chunks that the delta needs.
func (d *Delta) Refs() []chunk.Ref {
	refs := make([]chunk.Ref, len(d.Packs))
	for i, pack := range d.Packs {
		refs[i] = chunk.Ref{SHA256: [sha256.Size]byte(pack.SHA256), Size: pack.Size}
	}
	return refs
}

func pagesIn(bytes int64) int64 { return (bytes + pageBytes - 1) / pageBytes }

// isPlainName reports whether a name, joined to a folder, is of something directly in that folder.
func isPlainName(name string) bool {
	return filepath.IsLocal(name) && filepath.Base(name) == name && name != "."
}
