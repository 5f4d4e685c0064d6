package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file chooses the commands that `plimsoll doctor` suggests for a tier that does not work.

// inCheckout ends a command that must be run in the repository.
const inCheckout = "    # in the plimsoll checkout"

// A system is the machine that doctor gives advice for.
type system struct {
	goos string
	// has reports whether a program is installed.
	has func(program string) bool
	// dockerHost is the value of DOCKER_HOST.
	dockerHost string
}

func thisSystem() system {
	has := func(program string) bool {
		// Debian keeps dockerd off a user's path.
		for _, name := range []string{program, "/usr/sbin/" + program} {
			if _, err := exec.LookPath(name); err == nil {
				return true
			}
		}
		return false
	}
	return system{goos: runtime.GOOS, has: has, dockerHost: os.Getenv("DOCKER_HOST")}
}

// packageManagers has the commands that install what we need. The first whose program is there applies.
var packageManagers = []struct{ goos, program, npm, docker string }{
	{"linux", "apt-get", "sudo apt-get install npm", "sudo apt-get install docker.io"},
	{"linux", "dnf", "sudo dnf install npm", "sudo dnf install moby-engine    # on Fedora; elsewhere see https://docs.docker.com/engine/install"},
	{"linux", "zypper", "sudo zypper install npm", "sudo zypper install docker"},
	{"linux", "pacman", "sudo pacman -S npm", "sudo pacman -S docker"},
	{"linux", "apk", "sudo apk add npm", "sudo apk add docker"},
	{"darwin", "brew", "brew install node", "brew install colima docker && colima start"},
	{"windows", "winget", "winget install OpenJS.NodeJS.LTS", "winget install Docker.DockerDesktop"},
}

// installers returns the steps that install npm and a Docker engine on this system.
func (s system) installers() (npm, engine string) {
	for _, manager := range packageManagers {
		if manager.goos == s.goos && s.has(manager.program) {
			return manager.npm, manager.docker
		}
	}
	return "install Node.js, from https://nodejs.org", "install Docker, from https://docs.docker.com/get-started/get-docker"
}

// fixes returns the steps, in order, that would get a tier which failed with err.
func (s system) fixes(err error, tier sandbox.Isolation, image string) []string {
	buildImage := "make docker-images IMAGE=" + cmp.Or(image, "plimsoll/sandbox") + inCheckout
	switch {
	case errors.Is(err, docker.ErrNoEngine) && errors.Is(err, fs.ErrPermission) && s.goos == "linux":
		return []string{`sudo usermod -aG docker "$USER"    # then log in again`}
	case errors.Is(err, docker.ErrNoEngine):
		steps := s.engineSteps(err)
		if tier == sandbox.IsolationKernel {
			steps = append(steps, s.gVisorStep(err))
		}
		return append(steps, buildImage)
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, wasm.ErrEngineNotFound):
		npm, _ := s.installers()
		return []string{npm + "    # npm fetches the QuickJS engine"}
	case tier == sandbox.IsolationProcess && s.goos == "windows":
		return []string{"remove PLIMSOLL_WASM_ENGINE and PLIMSOLL_MAX_MEMORY_BYTES, and set PLIMSOLL_CACHE_DIR to a new folder"}
	case tier == sandbox.IsolationProcess:
		return []string{"unset PLIMSOLL_WASM_ENGINE PLIMSOLL_MAX_MEMORY_BYTES; export PLIMSOLL_CACHE_DIR=$(mktemp -d)"}
	case tier == sandbox.IsolationKernel && errors.Is(err, docker.ErrNoRuntime):
		return []string{s.gVisorStep(err)}
	case tier == sandbox.IsolationKernel && !errors.Is(err, docker.ErrNoImage):
		// The fault can be in the runtime, or in an image that is too old for it.
		return []string{buildImage, s.gVisorStep(err) + ", with SANDBOX_DOCKER_RUNTIME=runsc"}
	default:
		return []string{buildImage}
	}
}

// gVisorProviderFixes returns the steps that get the gvisor provider, which is the recommended way to the kernel tier.
func gVisorProviderFixes(err error) []string {
	const (
		// The build needs the go command, and sudo would drop its folder from PATH.
		asRoot      = `sudo env "PATH=$PATH" `
		recommended = ". This is the recommended way: it needs no Docker, and stores each session's variables"
	)
	switch {
	case errors.Is(err, gvisor.ErrNotLinux):
		return []string{"run plimsolld on a Linux machine    # see docs/gvisor.md"}
	case errors.Is(err, gvisor.ErrNotRoot):
		return []string{asRoot + "make gvisor" + inCheckout + recommended, asRoot + "plimsoll doctor    # the provider runs as root"}
	case errors.Is(err, gvisor.ErrNotBuilt):
		return []string{"make gvisor" + inCheckout + recommended}
	default:
		return []string{"make gvisor" + inCheckout + ", and unset SANDBOX_GVISOR_RUNSC and SANDBOX_GVISOR_IMAGE. See docs/gvisor.md"}
	}
}

// A contextError says that the engine which failed was chosen by a Docker context.
type contextError interface {
	error
	DockerContext() string
}

// engineSteps returns the steps that get a Docker engine running.
func (s system) engineSteps(err error) []string {
	if _, chosen := errors.AsType[contextError](err); chosen {
		return []string{"docker context ls    # start the engine of the current context, or choose another with docker context use"}
	}
	var steps []string
	if s.dockerHost != "" {
		steps = append(steps, "unset DOCKER_HOST    # or start the Docker engine that it names")
	}
	_, install := s.installers()
	switch {
	case errors.Is(err, docker.ErrUnsupportedEngine):
		return append(steps, install)
	case s.goos == "linux" && s.has("dockerd"):
		return append(steps, s.dockerServiceCommand("start"))
	case s.goos == "linux":
		return append(steps, install, s.dockerServiceCommand("start"))
	case s.has("colima"):
		return append(steps, "colima start")
	case s.has("docker"):
		return append(steps, "docker desktop start")
	default:
		return append(steps, install)
	}
}

// gVisorStep returns the step that installs gVisor.
func (s system) gVisorStep(err error) string {
	_, fromContext := errors.AsType[contextError](err)
	remote := strings.HasPrefix(s.dockerHost, "ssh://") || strings.HasPrefix(s.dockerHost, "tcp://")
	if s.goos != "linux" || fromContext || remote {
		return "gVisor runs only on Linux: run docker/install-gvisor.sh on the engine's own machine    # see docs/images.md"
	}
	// The script needs the go command, and sudo would drop its folder from PATH.
	return `sudo env "PATH=$PATH" docker/install-gvisor.sh && ` + s.dockerServiceCommand("reload") + inCheckout
}

func (s system) dockerServiceCommand(action string) string {
	if s.has("systemctl") {
		return "sudo systemctl " + action + " docker"
	}
	// Docker's init scripts have no reload.
	if action == "reload" {
		return `sudo kill -HUP "$(pidof dockerd)"`
	}
	return "sudo service docker " + action
}
