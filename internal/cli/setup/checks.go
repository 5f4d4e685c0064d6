package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/machine"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
)

// A check looks at one thing and changes nothing. It says what it found, or what is wrong and how to mend it.
type check struct {
	name string
	run  func(context.Context) (found string, err error)
}

// checkMachine prints every check, so that one run shows all that is missing. It reports whether they passed.
func (in *installer) checkMachine(ctx context.Context) (passed bool) {
	in.say("Checking this machine")
	passed = true
	for _, c := range []check{
		{"system", checkSystem},
		{"systemd", checkSystemd},
		{"cgroups", checkCgroups},
		{"memory", checkMemory},
		{"programs", in.checkPrograms},
		{"gVisor", in.planParts},
		{"settings", in.checkSettings},
		{"files", in.checkFiles},
		{"callers", in.checkCallers},
		{"grants", in.checkGrants},
		{"domain", in.checkDomain},
		{"port", in.checkPort},
	} {
		mark := "ok"
		found, err := c.run(ctx)
		if err != nil {
			passed = false
			mark = "FAIL"
			found = err.Error()
		}
		label := fmt.Sprintf("  %-4s  %-8s  ", mark, c.name)
		in.say("%s%s", label, strings.ReplaceAll(found, "\n", "\n"+strings.Repeat(" ", len(label))))
	}
	return passed
}

func checkSystem(context.Context) (string, error) {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if platform != "linux/amd64" && platform != "linux/arm64" {
		return "", fmt.Errorf("gVisor needs Linux on amd64 or arm64, and this is %s: to develop here, use SANDBOX_PROVIDER=wasm", platform)
	}
	if os.Geteuid() != 0 {
		return "", errors.New("only root can install a service and give boxes their cgroups: run setup with sudo")
	}
	return platform + ", as root", nil
}

func checkCgroups(context.Context) (string, error) {
	listed, err := os.ReadFile("/sys/fs/cgroup/cgroup.controllers")
	version := "version 2"
	if err != nil {
		version = "version 1"
	}
	for _, controller := range []string{"cpu", "memory", "pids"} {
		inVersion2 := slices.Contains(strings.Fields(string(listed)), controller)
		if !inVersion2 && !exists("/sys/fs/cgroup/"+controller+"/tasks") {
			return "", fmt.Errorf("there is no %s controller to limit boxes: enable it in the kernel, or use a virtual machine in place of a container", controller)
		}
	}
	return version + ", with cpu, memory and pids", nil
}

func checkMemory(context.Context) (string, error) {
	// A machine that is sold with 2 GB has a little less.
	const least = 3 << 29
	have := machine.MemoryBytes()
	if have < least {
		return "", fmt.Errorf("there is %s, and one box may take 1 GiB: use a machine with 2 GB or more", inGibibytes(have))
	}
	return inGibibytes(have), nil
}

func inGibibytes(bytes int64) string { return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30)) }

// checkGrants finds a bad file now, because a running daemon only logs one, and a new daemon does not start.
func (in *installer) checkGrants(context.Context) (string, error) {
	path := in.settings.GrantsFile
	content, err := os.ReadFile(path)
	toBeMade := errors.Is(err, fs.ErrNotExist) && path == in.variables["PLIMSOLL_GRANTS_FILE"]
	if path == "" || toBeMade {
		return "none yet", nil
	}
	if err != nil {
		return "", err
	}
	grants, err := broker.Parse(path, content)
	return fmt.Sprintf("%d in %s", len(grants), path), err
}

// checkDomain cannot tell whether the addresses are this machine's, which in a cloud does not know its public one.
func (in *installer) checkDomain(ctx context.Context) (string, error) {
	if in.settings.ACME.Domain != "" && in.settings.ACME.URL == "" && !strings.Contains(in.domain(), ".") {
		return "", fmt.Errorf("%s is not a public name, so Let's Encrypt cannot certify it: give one like sandbox.example.com", in.domain())
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupHost(ctx, in.domain())
	if err != nil {
		return "", fmt.Errorf("%w\nGive the name an A or AAAA record with this server's public address", err)
	}
	return fmt.Sprintf("%s is %s, which must lead to this machine", in.domain(), strings.Join(addresses, " and ")), nil
}

func (in *installer) checkPort(ctx context.Context) (string, error) {
	addr := in.settings.ListenAddr()
	port, err := portOf(addr)
	if err != nil {
		return "", err
	}
	note := ""
	if port != 443 && in.settings.ACME.Domain != "" {
		note = "\nA public authority connects only to port 443, so forward that to this port"
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err == nil {
		return addr + " is free" + note, listener.Close()
	}
	if installed, _ := settings.FromInstallation(in.paths.root); installed != nil && isRunning(ctx) {
		if installedPort, _ := portOf(installed.ListenAddr()); installedPort == port {
			return addr + " is the installed daemon's" + note, nil
		}
	}
	return "", fmt.Errorf("%w\nStop the program that `ss -ltnp` shows there, or give another address with --listen", err)
}

func portOf(addr string) (int, error) {
	_, text, _ := net.SplitHostPort(addr)
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not an address with a fixed port: write it like :443", addr)
	}
	return int(port), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
