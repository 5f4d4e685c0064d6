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
	"sync"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/engine"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/meter"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/snapshot"
)

const (
	// meteredSHA256 is the digest of the engine after metering. A test keeps it true,
	// so that a change to the pass never meets an old cache.
	meteredSHA256 = "ad7d23fd7940a3a39c6a6dedfe8526ea397a03c98f019fd385f685b175e8668a"
	// bootVersion counts the changes to what boot does, for the same reason.
	bootVersion = 4
)

// cache is a base snapshot and a hollow module, beside wazero's folder of native code. The
// snapshot's file is the SHA-256 of the rest, the roots, and the heap.
//
// wazero validates a module even when it has its native code, which is half the time
// of a start. So the native code is filed under the name of a hollow module, which has
// next to nothing to validate. If it goes missing, wazero compiles the hollow one,
// whose every function traps, and the cache is filled again.
type cache struct{ options Options }

func (c *cache) moduleFile() string {
	return filepath.Join(c.options.CacheDir, "hollow-"+meteredSHA256[:16]+".wasm")
}

func (c *cache) imageFile() (string, error) {
	key := sha256.New()
	fmt.Fprintln(key, engine.SHA256, meteredSHA256, bootVersion, slices.Sorted(maps.Keys(c.options.Host)))
	err := eachScript(c.options.Scripts, func(name string, source []byte) error {
		fmt.Fprintln(key, name, len(source))
		key.Write(source)
		return nil
	})
	return filepath.Join(c.options.CacheDir, fmt.Sprintf("image-%x", key.Sum(nil)[:16])), err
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
	hollow, err := os.ReadFile(c.moduleFile())
	if err != nil {
		return nil, err
	}
	readImage := sync.OnceValues(c.readImage)
	go func() { _, _ = readImage() }()
	r, err := compile(ctx, c.options, hollow, c.nativeDir())
	img, imageErr := readImage()
	switch {
	case err != nil && imageErr == nil:
		return nil, errors.Join(err, img.base.Close())
	case err != nil:
		return nil, err
	case imageErr != nil:
		return nil, errors.Join(imageErr, r.Close())
	}
	r.image = img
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

func (c *cache) readImage() (*image, error) {
	file, err := c.imageFile()
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	body := content[min(len(content), sha256.Size):]
	if sum := sha256.Sum256(body); !bytes.HasPrefix(content, sum[:]) {
		return nil, errors.New("the cached image is damaged")
	}
	img := &image{}
	n, err := binary.Decode(body, binary.LittleEndian, &img.roots)
	if err != nil {
		return nil, err
	}
	img.base = snapshot.NewBase(body[n:])
	return img, nil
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
	file, err := c.imageFile()
	if err != nil {
		return err
	}
	body, err := binary.Append(nil, binary.LittleEndian, img.roots)
	if err != nil {
		return err
	}
	body = append(body, img.base.Heap()...)
	sum := sha256.Sum256(body)
	return errors.Join(privatefs.WriteFile(c.moduleFile(), module), privatefs.WriteFile(file, append(sum[:], body...)))
}
