package docker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	remember = "n = 1; open('a', 'w').write('kept')"
	recall   = "'n' in globals(), open('a').read()"
	same     = "(True, 'kept')"
	anew     = "(False, 'kept')"
)

// state is empty if the box is gone.
func (o *owned) state(box string) string {
	for _, c := range Must(o.engine.List(o.t.Context(), "plimsoll.name="+strings.Fields(box)[0])) {
		return c.State
	}
	return ""
}

func TestABoxIsAttachedToOnlyAsItWasSaved(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		config := docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: -1, PauseAfter: 200 * time.Millisecond}}
		first, o := start(t, config)
		second, _ := start(t, config)
		s := open(t, first, sandbox.Saved{}, time.Hour)
		s.run(remember)
		move := func(why string, to *sandbox.Provider, want string) {
			t.Helper()
			old := s.saved.Box
			s = open(t, to, s.saved, time.Hour)
			if got, changed := s.run(recall); got != want || changed != "" || (o.state(old) == "") != (want == anew) {
				t.Fatalf("%s gave %s and changed %q, and the old box is %q", why, got, changed, o.state(old))
			}
			s.run(remember)
		}

		Eventually(t, "the box is paused", func() bool { return o.state(s.saved.Box) == "paused" })
		Must(0, s.Detach())
		move("a detached box", second, same)

		replaced := s
		move("taking a box over", first, same)
		if _, err := replaced.try("n = 2"); !errors.Is(err, sandbox.ErrSandboxGone) {
			t.Error("the replaced holder got", err)
		}
		Must(0, replaced.Close())

		// A host that dies in the middle of a frame.
		Must(0, s.Detach())
		stream := Must(o.engine.Exec(t.Context(), Must(o.engine.List(t.Context(), "plimsoll.name="+strings.Fields(s.saved.Box)[0]))[0].ID, io.Discard,
			"/bin/sh", "-c", `printf '\0\0\0\1\0\0\0\77{"Ki' | /opt/plimsoll/plimsoll-guest attach && echo done`))
		if out := Must(io.ReadAll(stream)); !strings.Contains(string(out), "done") {
			t.Fatalf("half a frame gave %q", out)
		}
		Must(0, stream.Close())
		move("half a frame", first, same)

		s.exec("open('a', 'w').write('unsaved')")
		Must(0, s.Detach())
		move("a call that was not saved", first, anew)

		Must(0, s.Detach())
		s.saved.Box = strings.Replace(s.saved.Box, " ", " X", 1)
		move("another token", first, anew)

		Must(0, s.Detach())
		config.CPUs = 0.9
		other, _ := start(t, config)
		move("other limits", other, anew)

		for _, box := range []string{"", "plimsoll-none token 1", s.saved.Box, s.saved.Box} {
			Must(0, first.Backend.Discard(t.Context(), box))
		}
		Eventually(t, "the loss is seen", func() bool { _, err := s.ListFiles(t.Context()); return errors.Is(err, sandbox.ErrSandboxGone) })
		move("a discarded box", first, anew)
		Must(0, s.Close())

		unkept := open(t, first, sandbox.Saved{}, 0)
		for _, c := range o.list() {
			Must(0, first.Backend.Discard(t.Context(), c.Labels["plimsoll.name"]+" token 0"))
		}
		unkept.run("1")
	})
}

// With this variable, the test binary holds boxes until it is killed.
const beHolder = "TEST_BE_HOLDER"

var lingers = []time.Duration{time.Hour, time.Hour, 2 * time.Second, 0}

// hold prints what it has saved of a box for each of lingers. The last call that it makes never ends.
func hold(runtime, cacheDir string) {
	ctx := context.Background()
	provider := Must(docker.New(ctx, docker.Config{Runtime: runtime, CacheDir: cacheDir, Boxes: sandbox.Boxes{PoolSize: 1, PauseAfter: 100 * time.Millisecond}}))
	var all []sandbox.Saved
	var instances []sandbox.Instance
	run := func(in sandbox.Instance, code string, stdout io.Writer) {
		req := python(code)
		Must(in.Exec(ctx, sandbox.Call{Request: &req, Timeout: time.Hour, Stdout: stdout, Stderr: io.Discard}))
	}
	for _, linger := range lingers {
		in := Must(provider.Backend.Start(ctx, sandbox.StartOptions{Session: true, Linger: linger}))
		run(in, remember, io.Discard)
		all, instances = append(all, Must(in.Save(ctx))), append(instances, in)
	}
	run(instances[1], fmt.Sprintf("print(%q, flush=True)\nimport time; time.sleep(3000)", Must(json.Marshal(all))), os.Stdout)
}

func TestOnlyKeptBoxesOutliveTheirProcess(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		o := newOwned(t)
		cmd := exec.CommandContext(t.Context(), Must(os.Executable()), runtime, o.dir)
		cmd.Env, cmd.Stderr = append(os.Environ(), beHolder+"=1"), os.Stderr
		out := json.NewDecoder(Must(cmd.StdoutPipe()))
		Must(0, cmd.Start())
		var saved []sandbox.Saved
		Must(0, out.Decode(&saved))
		idle, busy, brief := saved[0], saved[1], saved[2]
		Eventually(t, "the idle boxes are paused", func() bool { return o.state(idle.Box) == "paused" && o.state(brief.Box) == "paused" })
		o.list()
		Must(0, cmd.Process.Kill())
		_ = cmd.Wait()
		Eventually(t, "the call that was cut off has ended its box", func() bool { return o.state(busy.Box) == "exited" })

		config := docker.Config{Runtime: runtime, CacheDir: o.dir, Boxes: sandbox.Boxes{PoolSize: -1, MaxBoxes: 1}}
		next := Must(docker.New(t.Context(), config))
		Eventually(t, "the brief wait is over", func() bool { return o.state(brief.Box) == "exited" || o.state(brief.Box) == "" })
		Must(0, next.Close())
		if left := o.list(); len(left) != 1 || o.state(idle.Box) != "running" {
			t.Fatal("the sweep left", left)
		}

		next = Must(docker.New(t.Context(), config))
		Eventually(t, "the start-up run has given up its place", func() bool {
			in, err := next.Backend.Start(t.Context(), sandbox.StartOptions{Session: true, Saved: idle, Linger: time.Hour})
			return err == nil && in.Detach() == nil
		})
		if got, _ := open(t, next, idle, time.Hour).run(recall); got != same {
			t.Error("after the crash, the box gave", got)
		}
		// The kept box counts again, so it is the one that makes room.
		if Value(t, next.Sandbox, "1"); o.state(idle.Box) != "" {
			t.Error("there were two boxes, past the limit of one")
		}
		if Must(0, next.Close()); len(o.list()) > 0 {
			t.Error("containers were left:", o.list())
		}
	})
}
