package checkpoint

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
)

// This file turns an image into a delta. It holds one block of the image in memory at a time.

// Packs are the stored packs of a session's latest checkpoint, which the next need not write again.
type Packs []knownPack

type knownPack struct {
	ref    chunk.Ref
	hashes []pageHash
}

// LoadPacks reads which pages a delta's packs have. It leaves out a damaged pack.
func LoadPacks(ctx context.Context, d *Delta, chunks savedfile.Chunks) (packs Packs, _ error) {
	for _, ref := range d.Refs() {
		data, err := chunks.Get(ctx, ref)
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			return nil, err
		}
		if hashes, _, err := splitPack(data); err == nil {
			packs = append(packs, knownPack{ref, hashes})
		}
	}
	return packs, nil
}

// Save stores the pages of the image in dir that are neither in the template nor in the earlier packs. It returns
// the image's delta, and the packs for the next Save.
func Save(ctx context.Context, dir string, template *Template, earlier Packs, chunks savedfile.Chunks) (*Delta, Packs, error) {
	inTemplate, err := template.index()
	if err != nil {
		return nil, nil, err
	}
	files, err := hashFiles(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	s := &saver{chunks: chunks, inTemplate: inTemplate, firstPack: len(template.blocks), inPacks: map[pageHash]place{}}
	s.reuse(earlier, files)
	delta := &Delta{Template: template.Name()}
	for _, hashed := range files {
		saved, err := s.saveFile(ctx, dir, hashed)
		if err != nil {
			return nil, nil, err
		}
		delta.Files = append(delta.Files, saved)
	}
	for _, pack := range s.packs {
		delta.Packs = append(delta.Packs, packRef{SHA256: pack.ref.SHA256[:], Size: pack.ref.Size})
	}
	return delta, s.packs, nil
}

type hashedFile struct {
	name   string
	size   int64
	hashes []pageHash
}

func hashFiles(ctx context.Context, dir string) (files []*hashedFile, _ error) {
	err := eachBlock(dir, func(name string, offset int64, data []byte) error {
		if offset == 0 {
			files = append(files, &hashedFile{name: name})
		}
		f := files[len(files)-1]
		f.size += int64(len(data))
		for page := range slices.Chunk(wholePages(data), pageBytes) {
			f.hashes = append(f.hashes, hashPage(page))
		}
		return ctx.Err()
	})
	return files, err
}

// A saver gives each page of an image a place.
type saver struct {
	chunks     savedfile.Chunks
	inTemplate map[pageHash]place
	inPacks    map[pageHash]place
	// firstPack is the block number of packs[0].
	firstPack int
	packs     Packs
	// The pack that is being filled.
	hashes []pageHash
	pages  []byte
}

// reuse keeps the earlier packs of which the image needs at least half. So a checkpoint never takes more than
// twice the room of its pages, however many came before it.
func (s *saver) reuse(earlier Packs, files []*hashedFile) {
	needed := map[pageHash]bool{}
	for _, f := range files {
		for _, hash := range f.hashes {
			if _, found := s.inTemplate[hash]; !found {
				needed[hash] = true
			}
		}
	}
	for _, pack := range earlier {
		useful := 0
		for _, hash := range pack.hashes {
			if needed[hash] {
				useful++
			}
		}
		if 2*useful < len(pack.hashes) {
			continue
		}
		for page, hash := range pack.hashes {
			s.inPacks[hash] = s.nextPlace(page)
			delete(needed, hash)
		}
		s.packs = append(s.packs, pack)
	}
}

// nextPlace returns the place of a page in the pack that will be added next.
func (s *saver) nextPlace(page int) place {
	return place{int32(s.firstPack + len(s.packs)), int32(page)}
}

func (s *saver) saveFile(ctx context.Context, dir string, hashed *hashedFile) (file, error) {
	saved := file{Name: hashed.name, Size: hashed.size}
	f, err := os.Open(filepath.Join(dir, hashed.name))
	if err != nil {
		return saved, err
	}
	defer f.Close()
	page := make([]byte, pageBytes)
	for number, hash := range hashed.hashes {
		at, found := s.inTemplate[hash]
		if !found {
			at, found = s.inPacks[hash]
		}
		if !found {
			offset := int64(number) * pageBytes
			data := page[:min(pageBytes, hashed.size-offset)]
			if _, err := f.ReadAt(data, offset); err != nil {
				return saved, err
			}
			at, err = s.addPage(ctx, hash, wholePages(data))
			if err != nil {
				return saved, err
			}
		}
		saved.add(at)
	}
	// One file changes whole at each checkpoint, and another hardly at all, so they share no pack.
	return saved, s.flush(ctx)
}

func (s *saver) addPage(ctx context.Context, hash pageHash, page []byte) (place, error) {
	at := s.nextPlace(len(s.hashes))
	s.inPacks[hash] = at
	s.hashes = append(s.hashes, hash)
	s.pages = append(s.pages, page...)
	if len(s.hashes) < packPages {
		return at, nil
	}
	return at, s.flush(ctx)
}

func (s *saver) flush(ctx context.Context) error {
	if len(s.hashes) == 0 {
		return nil
	}
	pack := encodePack(s.hashes, s.pages)
	s.packs = append(s.packs, knownPack{pack.Ref, s.hashes})
	s.hashes = nil
	s.pages = s.pages[:0]
	return s.chunks.Put(ctx, pack)
}
