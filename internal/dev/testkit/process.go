package testkit

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// FreePort returns a port of loopback that was free just now, for a program that cannot pick its own. It is below
// the range from which the kernel gives out ports, so no other test's listener or connection will get it by chance.
func FreePort(tb testing.TB) int {
	tb.Helper()
	const first, count = 20_000, 12_000
	for range 100 {
		port := first + rand.IntN(count)
		listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", Loopback(port))
		if err == nil {
			Must(0, listener.Close())
			return port
		}
	}
	tb.Fatal("found no free port")
	return 0
}

// Loopback returns the address of a port on 127.0.0.1.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// background starts a program that is killed when the test ends. If the test has failed, its output is logged.
func background(tb testing.TB, cmd *exec.Cmd) {
	tb.Helper()
	log := Must(os.Create(filepath.Join(tb.TempDir(), "log")))
	cmd.Stdout = log
	cmd.Stderr = log
	Must(0, cmd.Start())
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = log.Close()
		if tb.Failed() {
			tb.Logf("the output of %s:\n%s", cmd.Args[0], Must(os.ReadFile(log.Name())))
		}
	})
}
