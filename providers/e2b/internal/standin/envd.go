package standin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/service"
)

// A process is a command that was started in a sandbox. As under envd, it outlives its stream, and what
// it writes after that is lost.
type process struct {
	stdin io.WriteCloser
	// drop cuts its stream off.
	drop context.CancelFunc
}

// DropStreams cuts off every stream, and leaves the processes running.
func (s *StandIn) DropStreams() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sandbox := range s.sandboxes {
		for _, p := range sandbox.processes {
			p.drop()
		}
	}
}

type sandboxKey struct{}

// envd returns the handler that plays every sandbox's agent. A header chooses the sandbox.
func (s *StandIn) envd() http.Handler {
	mux := http.NewServeMux()
	codec := connect.WithCodec(service.Codec{})
	mux.Handle(service.StartProcedure, connect.NewServerStreamHandler(service.StartProcedure, s.start, codec))
	mux.Handle(service.SendInputProcedure, connect.NewUnaryHandlerSimple(service.SendInputProcedure, s.sendInput, codec))
	mux.Handle(service.SendSignalProcedure, connect.NewUnaryHandlerSimple(service.SendSignalProcedure, s.sendSignal, codec))
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		sandbox := s.sandboxes[req.Header.Get("E2b-Sandbox-Id")]
		s.mu.Unlock()
		switch {
		case sandbox == nil || req.Header.Get("E2b-Sandbox-Port") != "49983":
			Answer(w, http.StatusBadGateway, "The sandbox was not found")
		case req.Header.Get("X-Access-Token") != sandbox.AccessToken:
			Answer(w, http.StatusUnauthorized, "unauthorized access")
		default:
			mux.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), sandboxKey{}, sandbox)))
		}
	})
}

// start runs a command with `docker exec`, and streams its events.
func (s *StandIn) start(ctx context.Context, req *connect.Request[service.StartRequest], stream *connect.ServerStream[service.StartResponse]) error {
	sandbox := ctx.Value(sandboxKey{}).(*Sandbox)
	user, _, _ := (&http.Request{Header: req.Header()}).BasicAuth()
	// The shell says which pid the program is about to have.
	inSandbox := []string{"exec", "--interactive", "--user", cmp.Or(user, "guest"), sandbox.ID}
	printPID := []string{"sh", "-c", `echo $$; exec "$@"`, "sh", req.Msg.Process.Cmd}
	cmd := docker(slices.Concat(inSandbox, printPID, req.Msg.Process.Args)...)
	stdin, _ := cmd.StdinPipe()
	pipe, _ := cmd.StdoutPipe()
	stderr, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		return err
	}
	var pid uint32
	stdout := bufio.NewReader(pipe)
	if _, err := fmt.Fscanln(stdout, &pid); err != nil {
		return connect.NewError(connect.CodeInvalidArgument, errors.Join(err, cmd.Wait()))
	}
	if req.Msg.Stdin != nil && !*req.Msg.Stdin {
		_ = stdin.Close()
	}
	ctx, drop := context.WithCancel(ctx)
	defer drop()
	s.mu.Lock()
	sandbox.processes[pid] = &process{stdin: stdin, drop: drop}
	s.mu.Unlock()

	events := make(chan service.Event)
	emit := func(e service.Event) {
		select {
		case events <- e:
		case <-ctx.Done():
		}
	}
	go func() {
		var pumps sync.WaitGroup
		pumps.Go(func() { pump(stdout, func(b []byte) { emit(service.Event{Data: &service.Data{Stdout: b}}) }) })
		pumps.Go(func() { pump(stderr, func(b []byte) { emit(service.Event{Data: &service.Data{Stderr: b}}) }) })
		pumps.Wait()
		_ = cmd.Wait()
		s.mu.Lock()
		delete(sandbox.processes, pid)
		s.mu.Unlock()
		emit(service.Event{End: &service.End{ExitCode: int32(cmd.ProcessState.ExitCode()), Exited: true}})
	}()
	seconds, _ := strconv.Atoi(req.Header().Get("Keepalive-Ping-Interval"))
	e := service.Event{Start: &service.Selector{PID: pid}}
	for {
		if err := stream.Send(&service.StartResponse{Event: e}); err != nil || e.End != nil {
			return err
		}
		select {
		case e = <-events:
		case <-time.After(time.Duration(cmp.Or(seconds, 90)) * time.Second):
			e = service.Event{Keepalive: &service.Empty{}}
		case <-ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
}

func pump(from io.Reader, emit func([]byte)) {
	buffer := make([]byte, 32<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		emit(bytes.Clone(buffer[:n]))
	}
}

func (s *StandIn) find(ctx context.Context, which service.Selector) (*Sandbox, *process, error) {
	sandbox := ctx.Value(sandboxKey{}).(*Sandbox)
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := sandbox.processes[which.PID]; p != nil {
		return sandbox, p, nil
	}
	return nil, nil, connect.NewError(connect.CodeNotFound, errors.New("process not found"))
}

func (s *StandIn) sendInput(ctx context.Context, req *service.SendInputRequest) (*service.Empty, error) {
	_, p, err := s.find(ctx, req.Process)
	if err == nil {
		_, err = p.stdin.Write(req.Input.Stdin)
	}
	return &service.Empty{}, err
}

func (s *StandIn) sendSignal(ctx context.Context, req *service.SendSignalRequest) (*service.Empty, error) {
	signal := map[string]string{"SIGNAL_SIGKILL": "KILL", "SIGNAL_SIGTERM": "TERM"}[req.Signal]
	if signal == "" {
		return nil, connect.NewError(connect.CodeUnimplemented, errors.New("invalid signal"))
	}
	sandbox, _, err := s.find(ctx, req.Process)
	if err == nil {
		err = docker("exec", sandbox.ID, "sh", "-c", fmt.Sprint("kill -", signal, " ", req.Process.PID)).Run()
	}
	return &service.Empty{}, err
}
