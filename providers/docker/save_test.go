package docker_test

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// stored is a session's instance, and all that it has saved.
type stored struct {
	sandbox.Instance
	t     *testing.T
	saved sandbox.Saved
}

func open(t *testing.T, provider *sandbox.Provider, saved sandbox.Saved, linger time.Duration) *stored {
	t.Helper()
	in, err := provider.Backend.Start(t.Context(), sandbox.StartOptions{Session: true, Saved: saved, Linger: linger})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = in.Close() })
	s := &stored{Instance: in, t: t, saved: sandbox.Saved{Box: saved.Box, Parts: map[string][]byte{}}}
	maps.Copy(s.saved.Parts, saved.Parts)
	return s
}

func (s *stored) try(code string) (sandbox.Execution, error) {
	req := python(code)
	return s.Exec(s.t.Context(), sandbox.Call{Request: &req, Timeout: 2 * time.Minute, Stdout: io.Discard, Stderr: io.Discard})
}

func (s *stored) exec(code string) string {
	s.t.Helper()
	done, err := s.try(code)
	if err != nil || done.Outcome != sandbox.OutcomeOK {
		s.t.Fatalf("%s gave %+v, %v", code, done.Error, err)
	}
	return done.Value
}

// run returns the cell's value and the paths that it changed, with a minus after a removal.
func (s *stored) run(code string) (value, changed string) {
	s.t.Helper()
	value = s.exec(code)
	changes, err := s.Save(s.t.Context())
	if err != nil {
		s.t.Fatalf("after %s: %v", code, err)
	}
	var names []string
	for part, content := range changes.Parts {
		if s.saved.Parts[part] = content; content == nil {
			delete(s.saved.Parts, part)
			part += "-"
		}
		names = append(names, strings.TrimPrefix(part, sandbox.PartFile))
	}
	s.saved.Box = changes.Box
	slices.Sort(names)
	return value, strings.Join(names, " ")
}

const fileTools = `import os, mmap, shutil, hashlib, stat
def put(name, text, mode='w'):
    with open(name, mode) as f: f.write(text)
def unseen(name, change):
    before = os.stat(name); change(); os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))
def mapped(name):
    import ctypes
    libc = ctypes.CDLL(None); libc.mmap.restype = ctypes.c_void_p
    fd = os.open(name, os.O_RDWR)
    at = libc.mmap(None, ctypes.c_size_t(3), 3, 1, fd, ctypes.c_long(0))
    os.close(fd)
    return (ctypes.c_char * 3).from_address(at)
def listing(dir='.'):
    for name, s in sorted((e.path, os.lstat(e.path)) for e in os.scandir(dir)):
        if stat.S_ISFIFO(s.st_mode): continue
        yield name, s.st_mode, s.st_uid, s.st_gid, s.st_mtime_ns // 1000
        if stat.S_ISLNK(s.st_mode): yield os.readlink(name); continue
        os.chmod(name, 0o700)
        if stat.S_ISDIR(s.st_mode): yield from listing(name)
        else: yield hashlib.sha256(open(name, 'rb').read()).hexdigest()
`

func TestEveryChangeIsSavedAndRestored(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		provider, _ := start(t, docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: -1}})
		s := open(t, provider, sandbox.Saved{}, 0)
		for _, step := range [][2]string{
			{fileTools, ""},
			{"put('a', 'one'); os.makedirs('d/e'); put('d/e/f', ''); os.symlink('/etc', 'l'); os.mkfifo('fifo')", "a d d/e d/e/f l"},
			{"1", ""},
			{"open('a').read(); os.listdir('d')", ""},
			{"unseen('a', lambda: put('a', 'two'))", "a"},
			{"unseen('a', lambda: put('a', 'two'))", ""},
			{"with open('a', 'r+b') as f, mmap.mmap(f.fileno(), 0) as m: m[0]; m[:] = b'3rd'", "a"},
			{"m = mapped('a'); m[0]", ""},
			{"m[0] = b'4'", "a"},
			{"f = open('d/e/f', 'r+b', 0); f.write(b'abc')", "d/e/f"},
			{"with mmap.mmap(f.fileno(), 0) as n: n[0]; n[0] = 65", "d/e/f"},
			{"f.close(); os.link('a', 'hard')", "hard"},
			{"m[0] = b'5'", "a hard"},
			{"os.rename('d', 'moved')", "d- d/e- d/e/f- moved moved/e moved/e/f"},
			{"put('moved/e/f', 'more', 'a')", "moved/e/f"},
			{"os.utime('l', (5, 5), follow_symlinks=False)", "l"},
			{"os.utime('moved/e', (7, 7))", "moved/e"},
			{"for name in 'a', 'moved/e/f', 'moved/e': os.chmod(name, 0)", "a hard moved/e moved/e/f"},
			{"assert os.stat('a').st_mode & 0o777 == 0 == os.stat('moved/e').st_mode & 0o777", ""},
			{"os.remove('l'); os.mkdir('l'); os.symlink('nowhere', 'l/k')", "l l/k"},
			{"put('big', os.urandom(5 << 20 | 1), 'wb'); put(b'\\xff\\n', 'odd')", "big \xff\n"},
		} {
			if _, changed := s.run(step[0]); changed != step[1] {
				t.Errorf("%s changed %q, want %q", step[0], changed, step[1])
			}
		}
		if s.saved.Box != "" {
			t.Error("a box that does not linger has the handle", s.saved.Box)
		}
		s.saved.Parts["memory:0"] = []byte("another provider's")
		restored := open(t, provider, s.saved, 0)
		if _, changed := restored.run(fileTools); changed != "" {
			t.Error("restoring changed", changed)
		}
		if got, want := restored.exec("str(list(listing()))"), s.exec("str(list(listing()))"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	})
}

func TestWhatCannotBeSavedIsUndoneAndNamed(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		provider, _ := start(t, docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: 1, Limits: sandbox.Limits{DiskBytes: 8 << 20}}})
		for code, want := range map[string]string{
			"put('a', 'x' * (5 << 20)); os.link('a', 'b')":                                        "limit of 8 MiB",
			"put('a', ''); os.truncate('a', 1 << 40)":                                             "limit of 8 MiB",
			"os.makedirs('/'.join(['a' * 200] * 6))":                                              "longer than 1024",
			"put('a', '')\nfor i in range(20000): os.symlink('a', str(i))":                        "more than 20000",
			"os.chmod('/work', 0)":                                                                "its mode was put back",
			"os.truncate('old', 1 << 40)":                                                         "cut back",
			"os.mkdir('d'); put('d/a', 'x' * (5 << 20)); os.link('d/a', 'd/b'); os.chmod('d', 0)": "limit of 8 MiB",
		} {
			s := open(t, provider, sandbox.Saved{}, 0)
			s.run(fileTools + "n = 41; put('old', 'saved')")
			done := Must(s.try("n += 1; put('/work/0 fits', 'kept')\n" + code))
			if done.Error.Name == "OSError" && strings.Contains(code, "truncate") {
				continue // gVisor charges a sparse file in full.
			}
			if done.Error.Name != "FileLimitError" || !strings.Contains(done.Error.Message, want) || !done.State.StateKept {
				t.Errorf("%s gave %+v, with %+v", code, done.Error, done.State)
			}
			if got, _ := s.run("n, open('old').read(), open('0 fits').read()"); got != "(42, 'saved', 'kept')" {
				t.Errorf("%s left %s", code, got)
			}
			// What is saved is what the box has.
			restored := open(t, provider, s.saved, 0)
			const digest = "hashlib.sha256(str(list(listing())).encode()).hexdigest()"
			if restored.exec(fileTools+digest) != s.exec(digest) {
				t.Errorf("after %s, the saved files differ", code)
			}
			Must(0, restored.Close())
			Must(0, s.Close())
		}
		// A saved file is still saved under another name.
		moved := open(t, provider, sandbox.Saved{}, 0)
		moved.run(fileTools + "os.mkdir('d'); put('d/old', 'saved')")
		Must(moved.try("os.rename('d/old', 'd/new'); os.truncate('d/new', 1 << 40)"))
		if got := moved.exec("open('d/new').read()"); got != "'saved'" {
			t.Error("a file that was renamed and grown has", got)
		}
		Must(moved.try("deep = '/'.join(['a' * 203] * 5); os.makedirs(deep); os.rename('d', deep + '/d')"))
		if _, err := moved.Save(t.Context()); err == nil {
			t.Error("a saved file was removed for its long path, and that was saved")
		}

		full := open(t, provider, sandbox.Saved{}, 0)
		full.run("import os; os.system('cat /dev/zero > zeros')")
		if got, want := open(t, provider, full.saved, 0).exec("import os; os.path.getsize('zeros')"), full.exec("os.path.getsize('zeros')"); got != want {
			t.Errorf("a full directory came back with %s bytes of %s", got, want)
		}
	})
}
