package e2b

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/service"
)

// maxInput keeps one request to envd small.
const maxInput = 1 << 20

// A machine is a box. Its stream is the input and output of one process that envd runs. envd
// drops the output that nobody is reading, so a stream that has dropped is never taken up again:
// a kept box gets a new one.
type machine struct {
	*maker
	id           string
	agent        *service.Agent
	secure, kept bool
	process      service.Selector

	// held ends with the stream, and so do the renewals.
	held   context.Context
	letGo  context.CancelFunc
	stdout *io.PipeReader
	sink   *io.PipeWriter
	stderr box.LastWords
}

// hold starts to put off a sandbox's expiry.
func (m *maker) hold(s *service.Sandbox) *machine {
	vm := &machine{maker: m, id: s.ID, agent: m.api.Agent(s), secure: s.AccessToken != ""}
	vm.held, vm.letGo = context.WithCancel(context.Background())
	vm.stdout, vm.sink = io.Pipe()
	go vm.renew()
	return vm
}

// renew goes on through failures, several of which fit in one expiry.
func (vm *machine) renew() {
	for {
		select {
		case <-vm.held.Done():
			return
		case <-time.After(vm.expiry / 5):
			if service.Status(vm.api.Extend(vm.held, vm.id, vm.seconds())) == http.StatusNotFound {
				_ = vm.Close()
			}
		}
	}
}

func (m *maker) keepAlive() time.Duration { return min(m.expiry/3, 20*time.Second) }

func (vm *machine) start(ctx context.Context, args []string) error {
	pid, failed := make(chan service.Selector, 1), make(chan error, 1)
	go func() {
		defer vm.sink.Close()
		first := true
		err := vm.agent.Start(vm.held, service.Command{Cmd: box.Supervisor, Args: args}, vm.keepAlive(), func(e *service.Event) {
			if first && e.Start != nil {
				first = false
				pid <- *e.Start
			}
			if e.Data != nil {
				_, _ = vm.stderr.Write(e.Data.Stderr)
				_, _ = vm.sink.Write(e.Data.Stdout) // This fails once the stream is closed.
			}
		})
		// The cause would hold the sandbox's address.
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
		return fmt.Errorf("%w: the sandbox does not answer", box.ErrAway)
	}
	return fmt.Errorf("E2B did not start %s (%s): was the template made by docker/e2b-template.mjs?", box.Supervisor, code)
}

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
	vm.letGo()
	return vm.stdout.Close()
}

// Pause does nothing: E2B keeps a paused sandbox with no expiry. The supervisor has stopped the interpreters.
func (*machine) Pause(context.Context) error { return nil }

func (*machine) Resume(context.Context) error { return nil }

func (vm *machine) Autopsy(context.Context) box.Death {
	_ = vm.Close()
	return box.Death{LastWords: vm.stderr.String()}
}

func (vm *machine) Keep(context.Context) (string, error) {
	vm.kept = true
	return vm.id, nil
}

func (vm *machine) Detach() { _ = vm.Close() }

// Destroy leaves to its expiry whatever it cannot remove, or is not sure of. A kept box ends
// the process of a holder that it has left for another, so a live one shows that it is ours.
func (vm *machine) Destroy() {
	_ = vm.Close()
	if ctx := context.Background(); !vm.kept || vm.agent.Kill(ctx, vm.process) == nil {
		_ = vm.api.Delete(ctx, vm.id)
	}
}
