package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/store"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"
)

// chunkMap stands for a session's chunks. written counts the bytes that were new.
type chunkMap struct {
	chunks  map[chunk.Ref][]byte
	written int
}

func (c *chunkMap) Upload() *chunk.List { return nil }

func (c *chunkMap) Put(_ context.Context, each chunk.Chunk) error {
	if each.Size > chunk.MaxBytes {
		return errors.New("a chunk is too large")
	}
	c.written += each.Size
	c.chunks[each.Ref] = each.Data
	return nil
}

func (c *chunkMap) Get(_ context.Context, ref chunk.Ref) ([]byte, error) {
	if data := c.chunks[ref]; data != nil {
		return data, nil
	}
	return nil, store.ErrDamaged
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type image map[string][]byte

func (i image) write(tb testing.TB) string {
	dir := tb.TempDir()
	for name, content := range i {
		must(0, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}

func readImage(dir string) image {
	found := image{}
	for _, entry := range must(os.ReadDir(dir)) {
		found[entry.Name()] = must(os.ReadFile(filepath.Join(dir, entry.Name())))
	}
	return found
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed))).Read(data))
	return data
}

func newTemplate(tb testing.TB) (*Template, image) {
	base := image{"pages": noise(0, 600*pageBytes), "state": noise(1, 5000), "empty": nil}
	dir := base.write(tb)
	must(0, Seal(dir))
	return must(OpenTemplate(dir)), base
}

// Each round moves, repeats, drops and adds pages, as a box does between two checkpoints.
func TestEachImageComesBackAndCostsWhatChanged(t *testing.T) {
	template, current := newTemplate(t)
	chunks := &chunkMap{chunks: map[chunk.Ref][]byte{}}
	random := rand.New(rand.NewPCG(1, 1))
	var packs Packs
	added := 0
	for range 40 {
		pages := slices.Collect(slices.Chunk(current["pages"], pageBytes))
		for range random.IntN(80) {
			at := random.IntN(len(pages))
			switch random.IntN(4) {
			case 0:
				pages = slices.Delete(pages, at, at+1)
			case 1:
				pages = slices.Insert(pages, at, pages[random.IntN(len(pages))])
			default:
				pages[at] = noise(random.Uint64(), pageBytes)
				added += pageBytes
			}
		}
		current["pages"] = slices.Concat(pages...)
		current["state"] = noise(random.Uint64(), random.IntN(9000))
		added += len(current["state"])

		var delta *Delta
		delta, packs, _ = Save(t.Context(), current.write(t), template, packs, chunks)
		delta = must(DecodeDelta(delta.Encode()))
		// The store lets go of the chunks that the latest delta does not name.
		maps.DeleteFunc(chunks.chunks, func(ref chunk.Ref, _ []byte) bool { return !slices.Contains(delta.Refs(), ref) })
		out := t.TempDir()
		must(0, delta.Expand(t.Context(), out, template, chunks))
		if !maps.EqualFunc(readImage(out), current, bytes.Equal) {
			t.Fatal("the image came back changed")
		}
		if random.IntN(2) == 0 {
			packs = must(LoadPacks(t.Context(), delta, chunks))
		}
	}
	held := 0
	for ref := range chunks.chunks {
		held += ref.Size
	}
	if chunks.written > 2*added || held > 2*len(current["pages"]) {
		t.Errorf("%d bytes were written for %d new ones, and %d are held for an image of %d", chunks.written, added, held, len(current["pages"]))
	}
}

func TestDamageIsFound(t *testing.T) {
	for name, damage := range map[string]func(*Template, *chunkMap){
		"a missing pack": func(_ *Template, c *chunkMap) { clear(c.chunks) },
		"a changed template": func(template *Template, _ *chunkMap) {
			path := filepath.Join(template.Dir, "pages")
			content := must(os.ReadFile(path))
			content[len(content)/2] ^= 1
			must(0, os.WriteFile(path, content, 0o600))
		},
		"a short template":   func(template *Template, _ *chunkMap) { must(0, os.Truncate(filepath.Join(template.Dir, "pages"), 10)) },
		"a missing template": func(template *Template, _ *chunkMap) { must(0, os.RemoveAll(template.Dir)) },
	} {
		template, current := newTemplate(t)
		chunks := &chunkMap{chunks: map[chunk.Ref][]byte{}}
		current["state"] = noise(2, 100)
		delta, _, err := Save(t.Context(), current.write(t), template, nil, chunks)
		must(0, err)
		damage(template, chunks)
		err = delta.Expand(t.Context(), t.TempDir(), template, chunks)
		if !errors.Is(err, ErrDamaged) || template.Damaged() != strings.Contains(name, "template") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestATemplateTravelsAsAnArchive(t *testing.T) {
	template, _ := newTemplate(t)
	archive := must(template.Archive())
	out := t.TempDir()
	must(0, Unarchive(archive, out))
	if !maps.EqualFunc(readImage(out), readImage(template.Dir), bytes.Equal) {
		t.Error("the template came back changed")
	}
	if err := Unarchive(archive[:len(archive)/2], t.TempDir()); !errors.Is(err, ErrDamaged) {
		t.Error("half an archive gave", err)
	}
}

func FuzzExpand(f *testing.F) {
	template, _ := newTemplate(f)
	page := noise(3, pageBytes)
	pack := encodePack([]pageHash{hashPage(page)}, page)
	seed := Delta{Template: "t", Packs: []packRef{{pack.SHA256[:], pack.Size}}, Files: []file{{"a", 5000, []run{{1, 2, 1}, {5, 0, 1}}}}}
	f.Add(seed.Encode(), pack.Data)
	f.Add([]byte(`{"template":"t","files":[{"name":"../a","size":0}]}`), []byte{9})
	f.Fuzz(func(t *testing.T, encoded, pack []byte) {
		delta, err := DecodeDelta(encoded)
		if err != nil {
			return
		}
		chunks := &chunkMap{chunks: map[chunk.Ref][]byte{}}
		for _, ref := range delta.Refs() {
			chunks.chunks[ref] = pack
		}
		outer := t.TempDir()
		out := filepath.Join(outer, "image")
		must(0, os.Mkdir(out, 0o700))
		_ = delta.Expand(t.Context(), out, template, chunks)
		if len(must(os.ReadDir(outer))) != 1 {
			t.Error("a file was written outside the image")
		}
	})
}
