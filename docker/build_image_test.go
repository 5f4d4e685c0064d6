//go:build linux

package docker_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

// fakeDocker stands for an engine on arm64, and keeps the context of a build.
// A real build for another platform needs an emulator in the host's kernel.
const fakeDocker = `#!/bin/sh
[ "$1" != version ] || exec echo arm64
for context; do :; done
cp -R "$context" "$(dirname "$0")/context"
`

func onArm64(t *testing.T) machine {
	m := newMachine(t)
	m.write("docker", fakeDocker, 0o755)
	t.Setenv("PATH", m.dir+":"+os.Getenv("PATH"))
	t.Setenv("DOCKER_DEFAULT_PLATFORM", "")
	return m
}

func TestAnImagesProgramsAreForItsPlatform(t *testing.T) {
	m := onArm64(t)
	m.mustRun(Must(filepath.Abs("build-image.sh")), "--tag", "test", "--platform", "linux/amd64")
	for _, name := range []string{"plimsoll-guest", "plimsoll-judge"} {
		program := Must(elf.Open(m.path("context/" + name)))
		if program.Machine != elf.EM_X86_64 {
			t.Errorf("%s is for %s", name, program.Machine)
		}
		Must(0, program.Close())
	}
}

func TestTheTargetArchitecture(t *testing.T) {
	onArm64(t)
	for _, c := range []struct{ byDefault, args, want string }{
		{"", "--tag test", "arm64"},
		{"", "--platform=linux/amd64 --tag test", "amd64"},
		{"linux/amd64", "", "amd64"},
		{"linux/amd64", "--platform linux/arm64/v8", "arm64"},
		{"", "--platform linux/amd64,linux/arm64", "must be one of"},
		{"", "--platform windows/amd64", "must be one of"},
	} {
		t.Setenv("DOCKER_DEFAULT_PLATFORM", c.byDefault)
		out, err := exec.CommandContext(t.Context(), "./target-arch.sh", strings.Fields(c.args)...).CombinedOutput()
		if !strings.Contains(string(out), c.want) || (err != nil) != (c.want == "must be one of") {
			t.Errorf("%+v gave %q, %v", c, out, err)
		}
	}
}
