package box

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/store/chunk"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func piece(kind savedfile.Kind, data string) string {
	return string(savedfile.Entry{Kind: kind, Data: []byte(data)}.Encode())
}

func blobs(texts ...string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

// report gives a call's changes to a directory that holds d/f.
func report(changes [][]byte) (saved map[string][]byte, _ error) {
	saved = map[string][]byte{"file:d": []byte(piece('d', "")), "file:d/f": []byte(piece('f', "x"))}
	entries, _ := decodeParts(saved)
	f, _ := newFiles(entries, 1<<20, nil)
	if err := f.add(context.Background(), changes); err != nil {
		return nil, err
	}
	if err := f.finish(&protocol.Message{}); err != nil {
		return nil, err
	}
	parts, err := f.take()
	for name, value := range parts {
		saved[name] = value
	}
	return saved, err
}

func TestTheHostSavesOnlyWhatADirectoryCouldHold(t *testing.T) {
	file, large := piece('f', "a"), piece('f', strings.Repeat("x", 1<<20))
	saved, err := report(blobs("d/f", "", "d/g", file, "d/g", piece('f', "b")))
	if err != nil || saved["file:d/f"] != nil || string(saved["file:d/g"]) != piece('f', "ab") {
		t.Errorf("honest changes gave %q, %v", saved, err)
	}
	var many []string
	for i := range protocol.MaxEntries {
		many = append(many, fmt.Sprint(i), file)
	}
	for name, changes := range map[string][]string{
		"a parent":              {"..", file},
		"an absolute path":      {"/a", file},
		"an unclean path":       {"d/../a", file},
		"the directory itself":  {".", piece('d', "")},
		"a zero byte":           {"a\x00", file},
		"a long path":           {strings.Repeat("a", protocol.MaxPath+1), file},
		"a file beneath a link": {"l", piece('l', "/etc"), "l/a", file},
		"an orphan":             {"d", ""},
		"an unknown removal":    {"a", ""},
		"an unknown kind":       {"a", piece('p', "")},
		"a folder with data":    {"a", piece('d', "x")},
		"a link in pieces":      {"a", piece('l', "x"), "a", piece('l', "x")},
		"half a pair":           {"a"},
		"too many bytes":        {"a", large, "a", large, "a", large, "a", large},
		"too many entries":      many,
	} {
		if _, err := report(blobs(changes...)); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

// acceptingChunks takes every chunk, and keeps none.
type acceptingChunks struct{ savedfile.Chunks }

func (acceptingChunks) Put(context.Context, chunk.Chunk) error { return nil }

func TestABoxCanNameOnlyChunksThatItHasOrHasSent(t *testing.T) {
	named := func(fill byte, size int) chunk.Chunk { return chunk.New(bytes.Repeat([]byte{fill}, size)) }
	own, sent, tiny, another := named(1, chunk.MaxBytes), named(2, chunk.MinBytes), named(3, 1), named(4, chunk.MinBytes)
	listOf := func(refs ...chunk.Ref) savedfile.Entry {
		return savedfile.Entry{Kind: savedfile.Regular, List: &chunk.List{Refs: refs}}
	}
	for name, c := range map[string]struct {
		refs     []chunk.Ref
		accepted bool
	}{
		"its own and a new one":      {[]chunk.Ref{own.Ref, sent.Ref, tiny.Ref}, true},
		"another session's":          {[]chunk.Ref{another.Ref}, false},
		"its own, with a false size": {[]chunk.Ref{{SHA256: own.SHA256, Size: chunk.MinBytes}}, false},
		"a list of crumbs":           {[]chunk.Ref{tiny.Ref, tiny.Ref}, false},
		"more than the directory":    {slices.Repeat([]chunk.Ref{own.Ref}, 100), false},
	} {
		f, _ := newFiles(map[string]savedfile.Entry{"old": listOf(own.Ref)}, 1<<20, acceptingChunks{})
		if err := errors.Join(f.addChunk(t.Context(), sent.Data), f.addChunk(t.Context(), tiny.Data)); err != nil {
			t.Fatal(err)
		}
		if err := f.add(t.Context(), blobs("new", string(listOf(c.refs...).Encode()))); (err == nil) != c.accepted {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestABoxCannotSendChunksWithoutEnd(t *testing.T) {
	f, _ := newFiles(nil, 1<<20, acceptingChunks{})
	for range 100 {
		if f.addChunk(t.Context(), make([]byte, chunk.MaxBytes)) != nil {
			return
		}
	}
	t.Error("25 MiB were taken for a directory of 1 MiB")
}

func TestSmallFilesTakeOnlyTheirPagesFromAnUpload(t *testing.T) {
	entries := map[string]savedfile.Entry{}
	for i := range 5120 { // They take 20 MiB.
		entries[fmt.Sprint(i)] = savedfile.Entry{Kind: savedfile.Regular, Data: []byte("a")}
	}
	f, _ := newFiles(entries, 256<<20, nil)
	for size, want := range map[int64]bool{1: true, 236 << 20: true, 236<<20 + 1: false} {
		if _, fits := f.roomFor("new", size); fits != want {
			t.Errorf("%d bytes fit: %t", size, fits)
		}
	}
}

func TestDamagedPartsStartNoBox(t *testing.T) {
	pool := NewPool(nil, Config{Boxes: sandbox.Boxes{MaxBoxes: 8, Limits: sandbox.Limits{}.WithDefaults()}})
	defer pool.Close()
	for _, parts := range []map[string][]byte{
		{"file:../a": []byte(piece('f', ""))},
		{"file:a": {1}},
		{"file:l": []byte(piece('l', "/tmp")), "file:l/a": []byte(piece('f', ""))},
	} {
		_, err := pool.Start(t.Context(), sandbox.StartOptions{Session: true, Saved: sandbox.Saved{Parts: parts}})
		if reason, _ := sandbox.NotDispatchedReason(err); reason != sandbox.ReasonEnvironment || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%q gave %v", parts, err)
		}
	}
}

// Whatever the host accepts can be restored.
func FuzzChanges(f *testing.F) {
	f.Add([]byte("d/f||a|" + piece('l', "d") + "|d/g|" + piece('f', "x")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if saved, err := report(bytes.Split(data, []byte("|"))); err == nil {
			entries, err := decodeParts(saved)
			if err == nil {
				_, err = newFiles(entries, 1<<20, nil)
			}
			if err != nil {
				t.Errorf("%q: %v", saved, err)
			}
		}
	})
}

func FuzzParseHandle(f *testing.F) {
	f.Add("plimsoll-a token 3")
	f.Fuzz(func(t *testing.T, text string) {
		if h, ok := parseHandle(text); ok {
			if again, ok := parseHandle(h.String()); !ok || again != h {
				t.Errorf("%+v became %+v", h, again)
			}
		}
	})
}
