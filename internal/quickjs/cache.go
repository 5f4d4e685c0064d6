package quickjs

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/quickjs/engine"
	"github.com/plimsoll-sandbox/plimsoll/internal/quickjs/snapshot"
)

const (
	// meteredSHA256 is the digest of the engine after metering. A test keeps it true,
	// so that a change to the pass never meets an old cache.
	meteredSHA256 = "ad7d23fd7940a3a39c6a6dedfe8526ea397a03c98f019fd385f685b175e8668a"
	// bootVersion counts the changes to what boot does, for the same reason.
	bootVersion = 1
)

// cache is one file with the metered module and the base snapshot, beside wazero's
// folder of native code. The file is: the SHA-256 of the rest, a cacheHeader, the
// module, the heap.
type cache struct{ dir, file string }

type cacheHeader struct {
	Roots       roots
	ModuleBytes uint32
}

func openCache(options Options) (*cache, error) {
	key := sha256.New()
	fmt.Fprintln(key, engine.SHA256, meteredSHA256, bootVersion, slices.Sorted(maps.Keys(options.Host)))
	err := eachScript(options.Scripts, func(name string, source []byte) error {
		fmt.Fprintln(key, name, len(source))
		key.Write(source)
		return nil
	})
	return &cache{
		dir:  options.CacheDir,
		file: filepath.Join(options.CacheDir, fmt.Sprintf("image-%x", key.Sum(nil)[:16])),
	}, err
}

func eachScript(scripts fs.FS, visit func(name string, source []byte) error) error {
	return fs.WalkDir(scripts, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(name) != ".js" {
			return err
		}
		source, err := fs.ReadFile(scripts, name)
		if err != nil {
			return err
		}
		return visit(name, source)
	})
}

func (c *cache) nativeDir() string { return filepath.Join(c.dir, "native") }

func (c *cache) dropNative() { _ = os.RemoveAll(c.nativeDir()) }

func (c *cache) read() (module []byte, _ *image, _ error) {
	content, err := os.ReadFile(c.file)
	if err != nil {
		return nil, nil, err
	}
	body := content[min(len(content), sha256.Size):]
	if sum := sha256.Sum256(body); !bytes.HasPrefix(content, sum[:]) {
		return nil, nil, errors.New("the cached image is damaged")
	}
	var header cacheHeader
	n, err := binary.Decode(body, binary.LittleEndian, &header)
	if err != nil || int(header.ModuleBytes) > len(body)-n {
		return nil, nil, errors.New("the cached image is too short")
	}
	module, heap := body[n:][:header.ModuleBytes], body[n:][header.ModuleBytes:]
	return module, &image{roots: header.Roots, base: snapshot.NewBase(heap)}, nil
}

// write does its best: without the file, the next start is only slower.
func (c *cache) write(module []byte, img *image) {
	header, err := binary.Append(nil, binary.LittleEndian, cacheHeader{img.roots, uint32(len(module))})
	if err == nil {
		body := slices.Concat(header, module, img.base.Heap())
		sum := sha256.Sum256(body)
		_ = privatefs.WriteFile(c.file, append(sum[:], body...))
	}
}
