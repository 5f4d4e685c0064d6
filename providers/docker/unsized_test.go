package docker_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The test engine's "-unsized" runtimes drop the size of each memory mount, as Kata and some of gVisor's shims do.
func TestMountsWithNoSizeAreStillBounded(t *testing.T) {
	const (
		limit = 8 << 20
		tools = `import os, time
def put(name, megabytes):
    with open(name, 'wb') as f: f.write(b'x' * (megabytes << 20))
def used(dir):
    s = os.statvfs(dir); return (s.f_blocks - s.f_bfree) * s.f_frsize
put('saved', 1); s = os.statvfs('/tmp'); s.f_blocks == 0 or s.f_blocks * s.f_frsize > 1 << 28`
	)
	eachRuntime(t, func(t *testing.T, runtime string) {
		boxes := sandbox.Boxes{PoolSize: 1, Limits: sandbox.Limits{DiskBytes: limit}}
		provider, _ := start(t, docker.Config{Runtime: runtime + "-unsized", Boxes: boxes})
		evidence := fmt.Sprint(provider.Describe().Evidence)
		if !strings.Contains(evidence, "the runtime does not size /dev/shm, /tmp, /work") {
			t.Error("the evidence is", evidence)
		}

		for _, c := range []struct {
			name, code, failure string
			keepsVariables      bool
		}{
			{"one large file", "put('/tmp/big', 9)", "OSError", true},
			{"files without end in /tmp", "for i in range(10**6): put(f'/tmp/{i}', 1); time.sleep(0.001)", "DiskLimitError", true},
			{"files without end in /dev/shm", "for i in range(10**6): put(f'/dev/shm/{i}', 1); time.sleep(0.001)", "DiskLimitError", true},
			{"a little too much, quickly", "put('/tmp/a', 5); put('/tmp/b', 4)", "DiskLimitError", true},
			{"under a name of the supervisor's", "os.mkdir('/tmp/.plimsoll-judge'); put('/tmp/.plimsoll-judge/a', 5); put('/tmp/.plimsoll-judge/b', 4)", "DiskLimitError", true},
			{"space that is reserved, where the kernel can", "for name in 'ab': os.system(f'touch {name}; fallocate -n -l 5M {name} || fallocate -l 5M {name}')", "Lost", false},
			{"deleted files that are held open", "import tempfile; held = [tempfile.TemporaryFile(buffering=0) for _ in 'ab']\nfor f in held: f.write(b'x' * (5 << 20))", "DiskLimitError", false},
			{"files without end in /work", "for i in range(10**6): put(str(i), 1); time.sleep(0.001)", "", false},
		} {
			t.Run(c.name, func(t *testing.T) {
				session := Session(t, provider)
				run := func(code string) sandbox.Result { return Must(session.Run(t.Context(), python(code))) }
				if res := run(tools); res.Value != "True" {
					t.Fatalf("the mount has a size: %s, %+v", res.Value, res.Error)
				}
				res := run(c.code)
				if res.Outcome == sandbox.OutcomeOK || res.Outcome == sandbox.OutcomeTimeout || res.Error == nil || c.failure != "" && res.Error.Name != c.failure {
					t.Fatalf("got %s, %+v", res.Outcome, res.Error)
				}
				if kept := run("'put' in globals()").Value == "True"; kept != c.keepsVariables || kept != res.State.StateKept {
					t.Errorf("the variables were kept: %t, and the flags are %+v", kept, res.State)
				}
				run(tools)
				if after := run(fmt.Sprintf("max(map(used, ['/work', '/tmp', '/dev/shm'])) <= %d", limit)); after.Value != "True" {
					t.Errorf("a mount is still too full: %s, %+v", after.Value, after.Error)
				}
			})
		}

		t.Run("an upload", func(t *testing.T) {
			session := Session(t, provider)
			Must(session.WriteFiles(t.Context(), sandbox.File{Path: "a", Content: make([]byte, 5<<20)}))
			_, err := session.WriteFiles(t.Context(), sandbox.File{Path: "b", Content: make([]byte, 5<<20)})
			Refused(t, err, sandbox.ReasonRequest, "")
			if files := Must(session.ListFiles(t.Context())); len(files) != 1 {
				t.Error("the session has", files)
			}
		})
	})
}
