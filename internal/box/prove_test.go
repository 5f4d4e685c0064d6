package box

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// wantError checks that err has the text, or is nil if the text is empty.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || (err != nil && !strings.Contains(err.Error(), text)) {
		t.Errorf("got %v, want %q", err, text)
	}
}

// prove runs the start-up proof on a good box that setUp has changed.
func prove(t *testing.T, setUp func(*fakeProvider, *Config)) (err error) {
	synctest.Test(t, func(t *testing.T) {
		provider := &fakeProvider{probe: protocol.Probe{
			UID:          1000,
			Capabilities: "0000",
			Interfaces:   []string{"lo"},
			ReadOnlyRoot: true,
			DiskBytes:    map[string]int64{"/work": testDisk, "/tmp": testDisk},
		}}
		config := Config{Boxes: sandbox.Boxes{MaxBoxes: 1, Limits: sandbox.Limits{DiskBytes: testDisk}.WithDefaults()}}
		setUp(provider, &config)
		pool := NewPool(provider, config)
		defer pool.Close()
		_, err = pool.Prove(t.Context())
		synctest.Wait()
		provider.wantBoxes(t, 1, 0)
	})
	return err
}

func TestAProofFailsOnEachFault(t *testing.T) {
	unsized := func(dir string, fileRlimit int64, metered ...string) func(*protocol.Probe) {
		return func(p *protocol.Probe) {
			p.DiskBytes[dir] = 0
			p.FileRlimit = fileRlimit
			p.Metered = metered
		}
	}
	for _, c := range []struct {
		name  string
		spoil func(*protocol.Probe)
		want  string
	}{
		{"nothing", func(*protocol.Probe) {}, ""},
		{"root", func(p *protocol.Probe) { p.UID = 0 }, "runs as root"},
		{"a capability", func(p *protocol.Probe) { p.Capabilities = "0020" }, "capabilities"},
		{"unknown capabilities", func(p *protocol.Probe) { p.Capabilities = "" }, "capabilities"},
		{"a socket", func(p *protocol.Probe) { p.Sockets = []string{"IPv4"} }, "can open sockets"},
		{"an interface", func(p *protocol.Probe) { p.Interfaces = []string{"lo", "eth0"} }, "has a network"},
		{"a writable root", func(p *protocol.Probe) { p.ReadOnlyRoot = false }, "not read-only"},
		{"a signal", func(p *protocol.Probe) { p.Reached = []string{"signal it"} }, "can reach the supervisor"},
		{"no work directory", func(p *protocol.Probe) { delete(p.DiskBytes, "/work") }, "cannot write to /work"},
		{"a large mount", func(p *protocol.Probe) { p.DiskBytes["/dev"] = 1 << 30 }, `"/dev" is writable`},
		{"unsized, and bounded by the supervisor", unsized("/tmp", testDisk, "/tmp"), ""},
		{"unsized, with no limit on a file", unsized("/tmp", 0, "/tmp"), `"/tmp" is writable`},
		{"unsized, and not metered", unsized("/tmp", testDisk), `"/tmp" is writable`},
		{"unsized, and not watched", unsized("/dev", testDisk, "/dev"), `"/dev" is writable`},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantError(t, prove(t, func(p *fakeProvider, _ *Config) { c.spoil(&p.probe) }), c.want)
		})
	}
}

func TestAProofAllowsADeviceThatTheProviderCannotRemove(t *testing.T) {
	err := prove(t, func(p *fakeProvider, config *Config) {
		p.probe.Interfaces = []string{"eth0"}
		config.HasDevice = true
	})
	wantError(t, err, "")
}

func TestAProofFailsUnlessEveryRunWorks(t *testing.T) {
	for want, tamper := range map[string]func(request, stdout, last *protocol.Message){
		"probing the box": func(_, stdout, _ *protocol.Message) { stdout.Blobs = blobs("no JSON") },
		"does not run " + sandbox.LanguagePython.String(): func(request, _, last *protocol.Message) {
			if request.Language == sandbox.LanguagePython {
				last.Outcome = sandbox.OutcomeError
			}
		},
		"it printed nothing": func(request, stdout, _ *protocol.Message) {
			if request.Language == sandbox.LanguageTypeScript {
				stdout.Blobs = nil
			}
		},
		"loading the image's simulators": func(request, _, last *protocol.Message) {
			if request.Kind == protocol.Simulators {
				last.Kind = protocol.Refused
			}
		},
	} {
		wantError(t, prove(t, func(p *fakeProvider, _ *Config) { p.tamper = tamper }), want)
	}
}

func TestAProofChecksTheLimitsThatGuestCodeSaw(t *testing.T) {
	const memory = 1 << 30
	config := &Config{Boxes: sandbox.Boxes{Limits: sandbox.Limits{MemoryBytes: memory}, CPUs: 1, Processes: 64}}
	cgroup := func(bytes int64, cpus float64) error {
		return (&Proof{Probe: protocol.Probe{MemoryBytes: bytes, CPUs: cpus}}).CheckCgroup(config)
	}
	wantError(t, cgroup(memory, 1), "")
	wantError(t, cgroup(0, 1), "cgroup")
	wantError(t, cgroup(memory+1, 1), "cgroup")
	wantError(t, cgroup(memory, 0), "cgroup")
	wantError(t, cgroup(memory, 2), "cgroup")

	rlimit := func(processes int64) error {
		return (&Proof{Probe: protocol.Probe{ProcessRlimit: processes}}).CheckRlimit(config)
	}
	wantError(t, rlimit(64), "")
	wantError(t, rlimit(0), "limit on processes")
	wantError(t, rlimit(65), "limit on processes")
}
