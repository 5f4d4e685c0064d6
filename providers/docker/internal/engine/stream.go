package engine

import (
	"context"
	"io"
	"net"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

// Attach returns a container's standard input and output. Its standard error goes to stderr.
func (c *Client) Attach(ctx context.Context, name string, stderr io.Writer) (io.ReadWriteCloser, error) {
	return openStream(ctx, stderr, func() (types.HijackedResponse, error) {
		return c.ContainerAttach(ctx, name, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	})
}

// Exec runs a command in a container, as the container's user, and is otherwise like [Client.Attach].
func (c *Client) Exec(ctx context.Context, name string, stderr io.Writer, command ...string) (io.ReadWriteCloser, error) {
	options := container.ExecOptions{Cmd: command, AttachStdin: true, AttachStdout: true, AttachStderr: true}
	process, err := c.ContainerExecCreate(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return openStream(ctx, stderr, func() (types.HijackedResponse, error) {
		return c.ContainerExecAttach(ctx, process.ID, container.ExecAttachOptions{})
	})
}

// openStream gives up when ctx ends. Docker's client alone would wait for a stuck engine for ever.
func openStream(ctx context.Context, stderr io.Writer, attach func() (types.HijackedResponse, error)) (io.ReadWriteCloser, error) {
	type outcome struct {
		attached types.HijackedResponse
		err      error
	}
	done := make(chan outcome)
	go func() {
		attached, err := attach()
		select {
		case done <- outcome{attached, err}:
		case <-ctx.Done():
			if err == nil {
				attached.Close()
			}
		}
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-done:
		if result.err != nil {
			return nil, result.err
		}
		return newStream(result.attached, stderr), nil
	}
}

// A stream writes to a process's standard input, and reads its standard output.
type stream struct {
	conn   net.Conn
	stdout *io.PipeReader
}

func newStream(attached types.HijackedResponse, stderr io.Writer) *stream {
	stdout, sink := io.Pipe()
	go func() {
		// The engine sends both outputs over one connection.
		_, err := stdcopy.StdCopy(sink, stderr, attached.Reader)
		sink.CloseWithError(HideAddress(err))
	}()
	return &stream{conn: attached.Conn, stdout: stdout}
}

func (s *stream) Read(p []byte) (int, error) { return s.stdout.Read(p) }

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.conn.Write(p)
	return n, HideAddress(err)
}

func (s *stream) Close() error {
	_ = s.stdout.Close()
	return s.conn.Close()
}
