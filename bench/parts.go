package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// command has a bare environment: variables such as NODE_EXTRA_CA_CERTS would slow a peer.
func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "DOCKER_HOST=" + os.Getenv("DOCKER_HOST"), "KUBECONFIG=" + os.Getenv("KUBECONFIG")}
	return cmd
}

func peer(ctx context.Context, name string, count int, source string) time.Duration {
	out := must(command(ctx, "node", "bench/peers/peers.js", name, strconv.Itoa(count), source).Output())
	return time.Duration(must(strconv.ParseFloat(strings.TrimSpace(string(out)), 64)) * float64(time.Millisecond))
}

// daemon is a plimsolld process with the callers "a" and "b".
type daemon struct {
	cmd  *exec.Cmd
	dir  string
	a, b *client.Client
}

// inMemory is for the rows whose targets leave the disk out. The durable suite has the others.
const inMemory = "PLIMSOLL_STORE=off"

// startDaemon keeps the daemon's state in the checkout, because the temporary folder may be in memory.
func startDaemon(ctx context.Context, env ...string) *daemon {
	d := &daemon{cmd: command(ctx, "bin/plimsolld"), dir: must(filepath.Abs(must(os.MkdirTemp("bin", "bench"))))}
	callers := d.dir + "/callers.yaml"
	token := func(name string) string {
		return string(must(command(ctx, "bin/plimsoll", "callers", "create", name, "--file", callers).Output()))
	}
	a, b := token("a"), token("b")
	d.cmd.Env = append(d.cmd.Env, "SANDBOX_PROVIDER=wasm", "PLIMSOLL_ADDR=127.0.0.1:0", "PLIMSOLL_CALLERS_FILE="+callers, "PLIMSOLL_STATE_DIR="+d.dir+"/state")
	d.cmd.Env = append(d.cmd.Env, env...)
	stderr := must(d.cmd.StderrPipe())
	log := bufio.NewScanner(stderr)
	must(0, d.cmd.Start())
	for listening := regexp.MustCompile(`msg=listening url=(\S+)`); log.Scan(); {
		if match := listening.FindStringSubmatch(log.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			d.a = must(client.New(client.Config{URL: match[1], Token: a}))
			d.b = must(client.New(client.Config{URL: match[1], Token: b}))
			return d
		}
		fmt.Fprintln(os.Stderr, log.Text())
	}
	panic("plimsolld did not start")
}

// stop first closes the sessions of a daemon with boxes, which would outlive it.
func (d *daemon) stop() {
	if ctx := context.Background(); slices.Contains(d.cmd.Env, "SANDBOX_PROVIDER=docker") || slices.Contains(d.cmd.Env, "SANDBOX_PROVIDER=kubernetes") {
		for _, session := range must(d.a.Sessions(ctx, client.SessionFilter{})) {
			must(0, d.a.DeleteSession(ctx, session.ID))
		}
	}
	must(0, d.cmd.Process.Signal(os.Interrupt))
	_ = d.cmd.Wait()
	must(0, os.RemoveAll(d.dir))
}

func js(code string) sandbox.Request {
	return sandbox.Request{Language: sandbox.LanguageJavaScript, Code: code}
}

// succeed returns a step that runs a request, which must not fail.
func succeed(ctx context.Context, runner sandbox.Runner, req sandbox.Request) func() {
	return func() {
		if res := must(runner.Run(ctx, req)); res.Outcome != sandbox.OutcomeOK {
			panic(fmt.Sprintf("%.80s: %+v", req.Code, res.Error))
		}
	}
}
