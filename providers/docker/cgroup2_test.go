//go:build cgroup2

package docker_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// `make test-cgroup2` runs this beside the engine, in an emulated machine, where all is some ten times slower.
func TestCgroup2(t *testing.T) {
	info := Must(connect(t).Info(t.Context()))
	t.Logf("Docker %s with the %s driver, on Linux %s", info.ServerVersion, info.CgroupDriver, info.KernelVersion)
	if info.CgroupVersion != "2" {
		t.Fatal("the engine has cgroup version", info.CgroupVersion)
	}
	for _, c := range []struct {
		runtime string
		tier    sandbox.Isolation
		// cgroup is memory.max, memory.swap.max, pids.max and cpu.max, as the host shows them.
		cgroup string
	}{
		{"runc", sandbox.IsolationContainer, "268435456 0 64 100000 100000"},
		{"runsc", sandbox.IsolationKernel, "671088640 0 1024 100000 100000"},
		{"gvisor", sandbox.IsolationKernel, "671088640 0 1024 100000 100000"},
	} {
		t.Run(c.runtime, func(t *testing.T) {
			limits := sandbox.Limits{MemoryBytes: 256 << 20, DefaultTimeout: 10 * time.Minute, MaxTimeout: 10 * time.Minute}
			provider, o := start(t, docker.Config{Runtime: c.runtime, Boxes: sandbox.Boxes{PoolSize: -1, Processes: 64, CPUs: 1, Limits: limits}})
			desc := provider.Describe()
			t.Logf("%s: %q", desc.Isolation, desc.Evidence.Facts)
			if desc.Isolation != c.tier {
				t.Error("want the tier", c.tier)
			}
			Eventually(t, "the start-up run's box is gone", func() bool { return len(o.list()) == 0 })
			session := Session(t, provider)
			run := func(code string) sandbox.Result { return Must(session.Run(t.Context(), python(code))) }

			run("open('a', 'w').write('saved')")
			if got := hostLimits(o.list()[0].ID); got != c.cgroup {
				t.Errorf("the box's cgroup has %q, want %q", got, c.cgroup)
			}

			res := run("import subprocess\nchildren = []\nwhile len(children) < 200: children.append(subprocess.Popen(['sleep', '999']))")
			t.Log("processes started:", run("len(children)").Value)
			if res.Error == nil || res.Error.Name != "BlockingIOError" || run("0 < len(children) < 64").Value != "True" {
				t.Errorf("the limit on processes gave %s, %+v", res.Outcome, res.Error)
			}

			res = run("hog = []\nwhile len(hog) < 256: hog.append(b'x' * 2**22); print(end='.', flush=True)")
			t.Logf("memory taken: %d MiB", 4*res.Stdout.TotalBytes)
			if res.Outcome != sandbox.OutcomeOutOfMemory || 4*res.Stdout.TotalBytes > 288 {
				t.Errorf("the limit on memory gave %s, %+v", res.Outcome, res.Error)
			}
			if after := run("open('a').read()"); after.Value != "'saved'" {
				t.Errorf("the next cell gave %s, %+v", after.Outcome, after.Error)
			}
		})
	}
}

func hostLimits(containerID string) string {
	var values []string
	for _, file := range []string{"memory.max", "memory.swap.max", "pids.max", "cpu.max"} {
		value := Must(os.ReadFile(fmt.Sprintf("/sys/fs/cgroup/system.slice/docker-%s.scope/%s", containerID, file)))
		values = append(values, strings.TrimSpace(string(value)))
	}
	return strings.Join(values, " ")
}
