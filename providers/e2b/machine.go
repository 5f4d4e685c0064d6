package e2b

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/service"
)

// maxInput keeps one request to envd small.
const maxInput = 1 << 20

// A machine is a [box.Box] in an E2B sandbox. Its stream is the input and output of one process that
// envd runs. envd drops output that nobody is reading, so a broken stream is never resumed: a kept box
// gets a new one.
type machine struct {
	*boxProvider
	id    string
	agent *service.Agent
	// secure means that envd requires an access token.
	secure  bool
	kept    bool
	process service.Selector

	// held ends when the stream is closed, which also stops the renewals.
	held    context.Context
	release context.CancelFunc
	stdout  *io.PipeReader
	sink    *io.PipeWriter
	stderr  box.OutputHead
}

// newMachine starts to renew a sandbox's expiry. The machine has no stream until start.
func (p *boxProvider) newMachine(s *service.Sandbox) *machine {
	vm := &machine{boxProvider: p, id: s.ID, agent: p.api.Agent(s), secure: s.AccessToken != ""}
	vm.held, vm.release = context.WithCancel(context.Background())
	vm.stdout, vm.sink = io.Pipe()
	go vm.renew()
	return vm
}

// renew extends the sandbox's life five times in each expiry, so that a few failures in a row do no
// harm.
func (vm *machine) renew() {
	for {
		select {
		case <-vm.held.Done():
			return
		case <-time.After(vm.expiry / 5):
			if service.Status(vm.api.Extend(vm.held, vm.id, vm.expirySeconds())) == http.StatusNotFound {
				_ = vm.Close()
			}
		}
	}
}

// keepAlive is how often envd should send an event on an idle stream.
func (p *boxProvider) keepAlive() time.Duration { return min(p.expiry/3, 20*time.Second) }

// start runs plimsoll-guest with args, and returns once envd has given its pid.
func (vm *machine) start(ctx context.Context, args []string) error {
	pid := make(chan service.Selector, 1)
	failed := make(chan error, 1)
	go func() {
		defer vm.sink.Close()
		first := true
		err := vm.agent.Start(vm.held, service.Command{
			Cmd:  box.Supervisor,
			Args: args,
		}, vm.keepAlive(), func(e *service.Event) {
			if first && e.Start != nil {
				first = false
				pid <- *e.Start
			}
			if e.Data != nil {
				_, _ = vm.stderr.Write(e.Data.Stderr)
				_, _ = vm.sink.Write(e.Data.Stdout) // This fails once the stream is closed.
			}
		})
		// Only the code is kept, since the error's text would show callers the sandbox's address.
		failed <- startFailure(connect.CodeOf(err))
	}()
	select {
	case vm.process = <-pid:
		return nil
	case err := <-failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func startFailure(code connect.Code) error {
	switch code {
	case connect.CodeResourceExhausted:
		return box.ErrBusy
	case connect.CodeUnavailable:
		return fmt.Errorf("%w: the sandbox does not answer", box.ErrUnavailable)
	}
	return fmt.Errorf("E2B did not start %s (%s): was the template made by docker/e2b-template.mjs?", box.Supervisor, code)
}

// Read skips the empty writes that come from events with only standard error.
func (vm *machine) Read(data []byte) (int, error) {
	for {
		if n, err := vm.stdout.Read(data); n > 0 || err != nil {
			return n, err
		}
	}
}

// Write never sends a piece again, since it may have arrived. A failure ends the stream.
func (vm *machine) Write(data []byte) (n int, _ error) {
	for piece := range slices.Chunk(data, maxInput) {
		if err := vm.agent.Send(vm.held, vm.process, piece); err != nil {
			_ = vm.Close()
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

func (vm *machine) Close() error {
	vm.release()
	return vm.stdout.Close()
}

// Pause does nothing, because E2B would keep a paused sandbox with no expiry. The supervisor has
// stopped the interpreters anyway.
func (*machine) Pause(context.Context) error { return nil }

func (*machine) Resume(context.Context) error { return nil }

func (vm *machine) ExitStatus(context.Context) box.Exit {
	_ = vm.Close()
	return box.Exit{Stderr: vm.stderr.String()}
}

func (vm *machine) Keep(context.Context) (string, error) {
	vm.kept = true
	return vm.id, nil
}

func (vm *machine) Detach() { _ = vm.Close() }

// Destroy deletes the sandbox. If that fails, the sandbox expires.
//
// A kept box may have been taken over by another host, in which case our attach process has ended. So
// it is deleted only if that process is still there to be killed.
func (vm *machine) Destroy() {
	_ = vm.Close()
	ctx := context.Background()
	if !vm.kept || vm.agent.Kill(ctx, vm.process) == nil {
		_ = vm.api.Delete(ctx, vm.id)
	}
}

// pidNamespace returns the PID namespace in which envd runs commands, or "" if that cannot be told.
func (vm *machine) pidNamespace(ctx context.Context) string {
	var out box.OutputHead
	command := service.Command{Cmd: "/bin/sh", Args: []string{"-c", "readlink /proc/self/ns/pid"}}
	_ = vm.agent.Start(ctx, command, vm.keepAlive(), func(e *service.Event) {
		if e.Data != nil {
			_, _ = out.Write(e.Data.Stdout)
		}
	})
	return strings.TrimSpace(out.String())
}
