//go:build linux

package supervisor

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
)

// waitTime is how long a test waits for something that should happen at once.
const waitTime = time.Minute

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// put writes a file, and makes its folders.
func put(t *testing.T, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644))
}

func wantContent(t *testing.T, name, want string) {
	t.Helper()
	got, err := os.ReadFile(name)
	if err != nil || string(got) != want {
		t.Errorf("%s has %q, %v, want %q", name, got, err, want)
	}
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func blobs(texts ...string) (all [][]byte) {
	for _, text := range texts {
		all = append(all, []byte(text))
	}
	return all
}

func wantProblem(t *testing.T, m *protocol.Message, want protocol.Problem) {
	t.Helper()
	if m == nil || m.Kind != protocol.Refused || m.Problem != want {
		t.Errorf("got %+v, want the refusal %s", m, want)
	}
}

// testUser returns a user whose tasks run with the test's own rights.
func testUser(t *testing.T) *user {
	u := &user{identity: identity{os.Getuid(), os.Getgid()}, tasks: make(chan func())}
	go func() {
		for task := range u.tasks {
			task()
		}
	}()
	t.Cleanup(func() { close(u.tasks) })
	return u
}
