package kubernetes

import (
	"cmp"
	"context"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/plimsoll-sandbox/plimsoll/internal/box"
)

// exitStatusTime is how long the kubelet may take to say why a container ended.
const exitStatusTime = 4 * time.Second

// A pod is a [box.Box]. Its stream is that of an exec, because the node would write the container's own
// output to a log.
type pod struct {
	*cluster
	name string
	// holder is this host's value for annotationHolder.
	holder string
	kept   bool

	stdin  *io.PipeWriter
	stdout *io.PipeReader
	stderr box.OutputHead
	hangUp context.CancelFunc
}

// exec starts a command in the pod, and makes its input and output the pod's stream. Like kubectl, it
// tries a WebSocket and falls back to SPDY. A failure to connect shows as the end of the stream.
func (p *pod) exec(command ...string) error {
	request := p.pods("POST").Name(p.name).SubResource("exec").Param("stdin", "true").Param("stdout", "true").Param("stderr", "true")
	for _, word := range command {
		request.Param("command", word)
	}
	websocket, err := remotecommand.NewWebSocketExecutor(p.config, "GET", request.URL().String())
	if err != nil {
		return err
	}
	spdy, err := remotecommand.NewSPDYExecutor(p.config, "POST", request.URL())
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(context.Background())
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	p.stdin = stdin
	p.stdout = stdout
	p.hangUp = hangUp
	go func() {
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{
			Stdin:  in,
			Stdout: quiet{out},
			Stderr: &p.stderr,
		})
		// A missing permission is the one failure that the operator needs to read.
		if apierrors.IsForbidden(err) {
			_, _ = io.WriteString(&p.stderr, err.Error())
		}
		_ = stdin.Close()
		_ = out.Close()
	}()
	return nil
}

// quiet drops output that comes after the stream was closed, which client-go would otherwise log as an
// error.
type quiet struct{ io.Writer }

func (q quiet) Write(data []byte) (int, error) {
	_, _ = q.Writer.Write(data)
	return len(data), nil
}

func (p *pod) Read(data []byte) (int, error) { return p.stdout.Read(data) }

func (p *pod) Write(data []byte) (int, error) { return p.stdin.Write(data) }

func (p *pod) Close() error {
	if p.hangUp == nil {
		return nil
	}
	// Closing its input ends the exec quietly. Cancelling it makes client-go log an error, so that is only
	// the fallback.
	time.AfterFunc(clusterTime, p.hangUp)
	return cmp.Or(p.stdin.Close(), p.stdout.Close())
}

// Pause does nothing, because a cluster cannot freeze a pod. The supervisor has stopped the
// interpreters anyway.
func (*pod) Pause(context.Context) error { return nil }

func (*pod) Resume(context.Context) error { return nil }

func (p *pod) ExitStatus(ctx context.Context) box.Exit {
	_ = p.Close()
	ctx, cancel := context.WithTimeout(ctx, exitStatusTime)
	defer cancel()
	for {
		made, err := p.get(ctx, p.name)
		if err != nil {
			return box.Exit{Stderr: p.stderr.String()}
		}
		if end := termination(made); end != nil {
			return box.Exit{
				OutOfMemory: end.Reason == "OOMKilled",
				Stderr:      cmp.Or(p.stderr.String(), end.Message),
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (p *pod) Keep(context.Context) (string, error) {
	p.kept = true
	return p.name, nil
}

func (p *pod) Detach() { _ = p.Close() }

// Destroy deletes the pod, unless another host has taken it over. If that fails, the box ends by itself
// for lack of a stream, and a sweep removes it.
func (p *pod) Destroy() {
	_ = p.Close()
	ctx, cancel := context.WithTimeout(context.Background(), clusterTime)
	defer cancel()
	if !p.kept {
		_ = p.remove(ctx, p.name, nil)
		return
	}
	for {
		made, err := p.get(ctx, p.name)
		if err != nil || made.Annotations[annotationHolder] != p.holder {
			return
		}
		// The precondition fails if the pod has changed since it was read, as it does when it is taken over.
		err = p.remove(ctx, p.name, &metav1.Preconditions{ResourceVersion: &made.ResourceVersion})
		if !apierrors.IsConflict(err) {
			return
		}
	}
}
