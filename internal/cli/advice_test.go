package cli

import (
	"fmt"
	"io/fs"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestAdviceFitsTheSystem(t *testing.T) {
	denied := fmt.Errorf("%w: %w", docker.ErrNoEngine, fs.ErrPermission)
	podman := fmt.Errorf("%w: %w", docker.ErrNoEngine, docker.ErrUnsupportedEngine)
	for _, c := range []struct {
		goos, programs string
		err            error
		want, never    string
	}{
		{"linux", "apt-get systemctl", docker.ErrNoEngine, "sudo apt-get install docker.io\nsudo systemctl start docker", "brew"},
		{"linux", "apt-get systemctl dockerd", docker.ErrNoEngine, "sudo systemctl start docker", "apt-get"},
		{"linux", "dnf systemctl", podman, "sudo dnf install moby-engine", "apt-get"},
		{"linux", "apk", docker.ErrNoEngine, "sudo apk add docker\nsudo service docker start", "systemctl"},
		{"linux", "", docker.ErrNoEngine, "install Docker, from", "apt-get"},
		{"linux", "pacman", exec.ErrNotFound, "sudo pacman -S npm", "apt-get"},
		{"linux", "dockerd", denied, "usermod", "install"},
		{"linux", "dockerd systemctl", docker.ErrNoRuntime, "docker/install-gvisor.sh && sudo systemctl reload docker", "docker-images"},
		{"darwin", "brew", docker.ErrNoEngine, "brew install colima docker", "sudo"},
		{"darwin", "brew colima docker", docker.ErrNoEngine, "colima start", "brew"},
		{"darwin", "docker", denied, "docker desktop start", "sudo"},
		{"darwin", "brew docker", docker.ErrNoRuntime, "gVisor runs only on Linux", "sudo"},
		{"darwin", "brew", exec.ErrNotFound, "brew install node", "sudo"},
		{"windows", "winget", docker.ErrNoEngine, "winget install Docker.DockerDesktop", "sudo"},
	} {
		machine := system{goos: c.goos, has: func(program string) bool { return slices.Contains(strings.Fields(c.programs), program) }}
		advice := strings.Join(machine.fixes(c.err, sandbox.IsolationKernel, ""), "\n")
		if !strings.Contains(advice, c.want) || strings.Contains(advice, c.never) {
			t.Errorf("%+v gave:\n%s", c, advice)
		}
	}
}
