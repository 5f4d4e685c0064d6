package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// blockBytes is how much of a template has one checksum.
	blockBytes = 1 << 20
	// blocksFile is added to a template's folder, and lists its blocks.
	blocksFile = "blocks.json"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Template is an image that boxes start from. Every read of it is checked, since a runtime checks nothing.
// It is safe for concurrent use.
type Template struct {
	// Dir is the image's folder. Its last element is the template's name.
	Dir     string
	blocks  []block
	damaged atomic.Bool

	// mu guards places, which is made when a box of this template is first checkpointed.
	mu     sync.Mutex
	places map[pageHash]place
}

// A block is one stretch of one of a template's files.
type block struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Size   int    `json:"size"`
	CRC32C uint32 `json:"crc32c"`
}

// Seal makes the image in a folder a template, by adding its checksums.
func Seal(dir string) error {
	var blocks []block
	err := eachBlock(dir, func(name string, offset int64, data []byte) error {
		blocks = append(blocks, block{File: name, Offset: offset, Size: len(data), CRC32C: crc32.Checksum(data, castagnoli)})
		return nil
	})
	if err != nil {
		return err
	}
	list, _ := json.Marshal(blocks)
	return os.WriteFile(filepath.Join(dir, blocksFile), list, 0o600)
}

// eachBlock reads all the files of an image, a block at a time. The data has room to be filled up to whole pages.
func eachBlock(dir string, visit func(name string, offset int64, data []byte) error) error {
	entries, err := os.ReadDir(dir)
	buffer := make([]byte, blockBytes)
	for i := 0; i < len(entries) && err == nil; i++ {
		name := entries[i].Name()
		err = readBlocks(filepath.Join(dir, name), buffer, func(offset int64, data []byte) error { return visit(name, offset, data) })
	}
	return err
}

// readBlocks visits at least one block, which for an empty file is empty.
func readBlocks(path string, buffer []byte, visit func(offset int64, data []byte) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	for offset := int64(0); ; offset += blockBytes {
		n, readErr := f.ReadAt(buffer, offset)
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		if n == 0 && offset > 0 {
			return nil
		}
		if err := visit(offset, buffer[:n]); err != nil {
			return err
		}
	}
}

// wholePages fills a block up with zeros, in place.
func wholePages(data []byte) []byte {
	filled := data[:pagesIn(int64(len(data)))*pageBytes]
	clear(filled[len(data):])
	return filled
}

// OpenTemplate opens a folder that was sealed. It reads only the list of blocks.
func OpenTemplate(dir string) (*Template, error) {
	list, err := os.ReadFile(filepath.Join(dir, blocksFile))
	if err != nil {
		return nil, err
	}
	t := &Template{Dir: dir}
	isBad := func(b block) bool { return !isPlainName(b.File) || b.Offset < 0 || b.Size < 0 || b.Size > blockBytes }
	if json.Unmarshal(list, &t.blocks) != nil || len(t.blocks) == 0 || slices.ContainsFunc(t.blocks, isBad) {
		return nil, errBadTemplate
	}
	return t, nil
}

var errBadTemplate = fmt.Errorf("%w: its template does not match its checksums", ErrDamaged)

// Name returns the name by which a [Delta] knows the template.
func (t *Template) Name() string { return filepath.Base(t.Dir) }

// Damaged reports whether some read has found damage. The folder must then be replaced.
func (t *Template) Damaged() bool { return t.damaged.Load() }

// read returns a checked block as whole pages, in buffer.
func (t *Template) read(number int, buffer []byte) ([]byte, error) {
	b := t.blocks[number]
	data := buffer[:b.Size]
	f, err := os.Open(filepath.Join(t.Dir, b.File))
	if err == nil {
		defer f.Close()
		_, err = f.ReadAt(data, b.Offset)
	}
	missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF)
	if missing || (err == nil && crc32.Checksum(data, castagnoli) != b.CRC32C) {
		t.damaged.Store(true)
		return nil, errBadTemplate
	}
	return wholePages(data), err
}

// Verify reads the whole template.
func (t *Template) Verify() (err error) {
	buffer := make([]byte, blockBytes)
	for number := 0; number < len(t.blocks) && err == nil; number++ {
		_, err = t.read(number, buffer)
	}
	return err
}

// index returns where each of the template's pages is. The map must not be changed.
func (t *Template) index() (map[pageHash]place, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.places != nil {
		return t.places, nil
	}
	places := map[pageHash]place{}
	buffer := make([]byte, blockBytes)
	for number := range t.blocks {
		pages, err := t.read(number, buffer)
		if err != nil {
			return nil, err
		}
		for page := range len(pages) / pageBytes {
			places[hashPage(pages[page*pageBytes:][:pageBytes])] = place{int32(number), int32(page)}
		}
	}
	t.places = places
	return places, nil
}
