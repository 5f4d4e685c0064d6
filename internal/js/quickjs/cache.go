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
	// meteredSHA256 is the digest of the engine after metering. It is part of the cache's file names, so a
	// change to the metering never meets old native code. A test keeps it up to date.
	meteredSHA256 = "ad7d23fd7940a3a39c6a6dedfe8526ea397a03c98f019fd385f685b175e8668a"
	// bootVersion is also part of the file names. Raise it with any change to what boot does.
	bootVersion = 4
)

// A cache makes a runtime start quickly. Its folder holds wazero's native code, a hollow module (see
// [meter.Hollow]) and an image. The image's file has a SHA-256 checksum, the roots and the heap.
//
// wazero validates a module even when it has the native code, and that takes half the time of a start.
// So the real engine's native code is stored under the key of the hollow module, which has next to
// nothing to validate. If the native code goes missing, wazero compiles the hollow module itself. Its
// every function traps, so load fails and the cache is filled again.
type cache struct{ options Options }

func (c *cache) moduleFile() string {
	return filepath.Join(c.options.CacheDir, "hollow-"+meteredSHA256[:16]+".wasm")
}

// imageFile returns the image's path, whose name is a digest of everything that the image depends on.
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

// load returns a runtime from the cache. Any error means that the cache must be filled.
func (c *cache) load(ctx context.Context) (*Runtime, error) {
	hollow, err := os.ReadFile(c.moduleFile())
	if err != nil {
		return nil, err
	}
	// The image is read while the native code loads.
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
	// Making a VM calls into the engine, which traps if the code is the hollow module's.
	vm, err := r.NewVM(&snapshot.Delta{})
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

// storeNative moves the real native code to where wazero will look for the hollow module's. It learns
// that file's name by compiling the hollow module into an empty folder.
func (c *cache) storeNative(ctx context.Context, temp string, hollow []byte) error {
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
	sum := sha256.Sum256(body)
	if !bytes.HasPrefix(content, sum[:]) {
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

// write fills the cache from img, and from the native code that the build left in temp.
func (c *cache) write(ctx context.Context, temp string, img *image) error {
	module, _, err := meteredEngine(c.options)
	if err != nil {
		return err
	}
	hollow, err := meter.Hollow(module)
	if err != nil {
		return err
	}
	if err := c.storeNative(ctx, temp, hollow); err != nil {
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
	return errors.Join(
		privatefs.WriteFile(c.moduleFile(), hollow),
		privatefs.WriteFile(file, append(sum[:], body...)),
	)
}
