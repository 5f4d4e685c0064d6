package quickjs

import (
	"bytes"
	"context"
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
	"github.com/plimsoll-sandbox/plimsoll/internal/quickjs/meter"
	"github.com/plimsoll-sandbox/plimsoll/internal/quickjs/snapshot"
)

const (
	// meteredSHA256 is the digest of the engine after metering. A test keeps it true,
	// so that a change to the pass never meets an old cache.
	meteredSHA256 = "ad7d23fd7940a3a39c6a6dedfe8526ea397a03c98f019fd385f685b175e8668a"
	// bootVersion counts the changes to what boot does, for the same reason.
	bootVersion = 3
)

// cache is an image file beside wazero's folder of native code. The file is: the
// SHA-256 of the rest, a cacheHeader, a hollow module, the base snapshot's heap.
//
// wazero validates a module even when it has its native code, which is half the time
// of a start. So the native code is filed under the name of a hollow module, which has
// next to nothing to validate. If it goes missing, wazero compiles the hollow one,
// whose every function traps, and the cache is filled again.
type cache struct {
	options Options
	file    string
}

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
		options: options,
		file:    filepath.Join(options.CacheDir, fmt.Sprintf("image-%x", key.Sum(nil)[:16])),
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

func (c *cache) nativeDir() string { return filepath.Join(c.options.CacheDir, "native") }

func (c *cache) load(ctx context.Context) (*Runtime, error) {
	header, hollow, heap, err := c.read()
	if err != nil {
		return nil, err
	}
	base := make(chan *snapshot.Base, 1)
	go func() { base <- snapshot.NewBase(heap) }()
	r, err := compile(ctx, c.options, hollow, c.nativeDir())
	if err != nil {
		return nil, errors.Join(err, (<-base).Close())
	}
	r.image = &image{roots: header.Roots, base: <-base}
	vm, err := r.NewVM(&snapshot.Delta{}) // This calls into the engine.
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	vm.Close()
	return r, nil
}

// fill builds a runtime, and caches it if the disk allows.
func (c *cache) fill(ctx context.Context) (*Runtime, error) {
	temp, err := os.MkdirTemp(c.options.CacheDir, "build")
	if err != nil {
		return build(ctx, c.options, "")
	}
	defer os.RemoveAll(temp)
	r, err := build(ctx, c.options, filepath.Join(temp, "real"))
	if err != nil {
		return build(ctx, c.options, "")
	}
	_ = c.write(ctx, temp, r.image) // Without it, the next start is only slower.
	return r, nil
}

// fileNative moves the real native code to where wazero will look for the hollow module's.
func (c *cache) fileNative(ctx context.Context, temp string, hollow []byte) error {
	r, err := compile(ctx, c.options, hollow, filepath.Join(temp, "hollow"))
	if err != nil {
		return err
	}
	_ = r.Close()
	native, _ := fs.Glob(os.DirFS(temp), "real/*/*")
	names, _ := fs.Glob(os.DirFS(filepath.Join(temp, "hollow")), "*/*")
	if len(native) != 1 || len(names) != 1 {
		return errors.New("wazero made no native code")
	}
	target := filepath.Join(c.nativeDir(), names[0])
	if err := privatefs.Dir(filepath.Dir(target)); err != nil {
		return err
	}
	return os.Rename(filepath.Join(temp, native[0]), target)
}

func (c *cache) read() (header cacheHeader, module, heap []byte, _ error) {
	content, err := os.ReadFile(c.file)
	if err != nil {
		return header, nil, nil, err
	}
	body := content[min(len(content), sha256.Size):]
	if sum := sha256.Sum256(body); !bytes.HasPrefix(content, sum[:]) {
		return header, nil, nil, errors.New("the cached image is damaged")
	}
	n, err := binary.Decode(body, binary.LittleEndian, &header)
	if err != nil || int(header.ModuleBytes) > len(body)-n {
		return header, nil, nil, errors.New("the cached image is too short")
	}
	return header, body[n:][:header.ModuleBytes], body[n:][header.ModuleBytes:], nil
}

func (c *cache) write(ctx context.Context, temp string, img *image) error {
	module, _, err := rewrite(c.options)
	if err == nil {
		module, err = meter.Hollow(module)
	}
	if err == nil {
		err = c.fileNative(ctx, temp, module)
	}
	if err != nil {
		return err
	}
	header, err := binary.Append(nil, binary.LittleEndian, cacheHeader{img.roots, uint32(len(module))})
	if err != nil {
		return err
	}
	body := slices.Concat(header, module, img.base.Heap())
	sum := sha256.Sum256(body)
	return privatefs.WriteFile(c.file, append(sum[:], body...))
}
