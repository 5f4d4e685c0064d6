package quickjs

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/engine"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs/snapshot"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func engineBinary(t *testing.T) func() ([]byte, error) {
	t.Helper()
	path := must(engine.Fetch(t.Context(), filepath.Join(must(os.UserCacheDir()), "plimsoll")))
	return func() ([]byte, error) { return engine.Find(path, "") }
}

func bareRuntime(t *testing.T) *Runtime {
	t.Helper()
	r := must(NewRuntime(t.Context(), Options{
		Engine:      engineBinary(t),
		Scripts:     fstest.MapFS{bootScript: {Data: []byte("module.exports = () => (value) => value")}},
		MemoryBytes: 16 << 20,
	}))
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func TestTheCacheKeyNamesTheMeteredModule(t *testing.T) {
	module, _, err := meteredEngine(Options{Engine: engineBinary(t)})
	if got := fmt.Sprintf("%x", sha256.Sum256(must(module, err))); got != meteredSHA256 {
		t.Errorf("the metering has changed: set meteredSHA256 to %q", got)
	}
}

func TestARecycledVMHasNoTraceOfItsLastUse(t *testing.T) {
	r := bareRuntime(t)
	first := must(r.NewVM(&snapshot.Delta{}))
	pristine := bytes.Clone(first.Memory())
	must(0, first.Do(nil, func() error {
		first.Eval("var secret = 'hunter' + 2; (function down(n) { if (n) down(n - 1) })(1000)", "", 1, 0)
		return nil
	}))
	const deepInTheStack = snapshot.HeapStart - 64<<10
	if bytes.Equal(first.Memory()[:deepInTheStack], pristine[:deepInTheStack]) || !bytes.Contains(first.Memory(), []byte("hunter")) {
		t.Fatal("the cell left no trace to look for")
	}
	first.Close()

	second := must(r.NewVM(&snapshot.Delta{}))
	defer second.Close()
	if second != first {
		t.Fatal("the VM was not recycled")
	}
	if !bytes.Equal(second.Memory(), pristine) {
		t.Error("its memory differs from a new VM's")
	}
}

func TestValuesCrossBothWays(t *testing.T) {
	vm := must(bareRuntime(t).NewVM(&snapshot.Delta{}))
	defer vm.Close()
	must(0, vm.Do(nil, func() error {
		show := vm.Eval("(v) => Object.is(v, -0) ? '-0' : typeof v + ' ' + v", "", 1, 0)
		for _, c := range []struct {
			value any
			want  string
		}{
			{nil, "undefined undefined"}, {true, "boolean true"}, {-7, "number -7"}, {1 << 40, "number 1099511627776"},
			{-1.5, "number -1.5"}, {math.Copysign(0, -1), "-0"}, {math.NaN(), "number NaN"}, {math.Inf(-1), "number -Infinity"},
			{"é\x00😀", "string é\x00😀"}, {[]byte{1, 255}, "object 1,255"}, {[]string{"a", "b"}, "object a,b"},
		} {
			if got := vm.Text(vm.apply(show, vm.NewValue(c.value))); got != c.want {
				t.Errorf("%#v arrived as %q", c.value, got)
			}
		}
		for source, want := range map[string]float64{"-7": -7, "2 ** 40": 1 << 40, "-1e-300": -1e-300, "1 / 0": math.Inf(1)} {
			if got := vm.Eval(source, "", 1, 0).Number(); got != want {
				t.Errorf("%s came back as %v", source, got)
			}
		}
		for source, want := range map[string]string{`"a\ud800b\ud7ff"`: "a\uFFFDb\ud7ff", "({ toString: () => 'run' })": ""} {
			if got := vm.Text(vm.Eval(source, "", 1, 0)); got != want {
				t.Errorf("%s came back as %q", source, got)
			}
		}
		return nil
	}))
}
