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

// autopsyTime is how long the kubelet may take to say why a container ended.
const autopsyTime = 4 * time.Second

// A pod is a box. Its stream is that of an exec, because the node would log the container's own.
type pod struct {
	*cluster
	name, holder string
	kept         bool

	stdin  *io.PipeWriter
	stdout *io.PipeReader
	stderr box.LastWords
	hangUp context.CancelFunc
}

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
	p.stdin, p.stdout, p.hangUp = stdin, stdout, hangUp
	go func() {
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: in, Stdout: quiet{out}, Stderr: &p.stderr})
		if apierrors.IsForbidden(err) {
			_, _ = io.WriteString(&p.stderr, err.Error())
		}
		_, _ = stdin.Close(), out.Close()
	}()
	return nil
}

// quiet drops what comes after the stream was closed. client-go would log that as an error.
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
	// The end of its input ends the exec, which is quieter than cutting it off: client-go logs that.
	time.AfterFunc(clusterTime, p.hangUp)
	return cmp.Or(p.stdin.Close(), p.stdout.Close())
}

// Pause does nothing: a cluster cannot freeze a pod. The supervisor has stopped the interpreters.
func (*pod) Pause(context.Context) error { return nil }

func (*pod) Resume(context.Context) error { return nil }

func (p *pod) Autopsy(ctx context.Context) box.Death {
	_ = p.Close()
	ctx, cancel := context.WithTimeout(ctx, autopsyTime)
	defer cancel()
	for {
		made, err := p.get(ctx, p.name)
		if err != nil {
			return box.Death{LastWords: p.stderr.String()}
		}
		if end := ending(made); end != nil {
			return box.Death{OutOfMemory: end.Reason == "OOMKilled", LastWords: cmp.Or(p.stderr.String(), end.Message)}
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (p *pod) Keep(context.Context) (string, error) {
	p.kept = true
	return p.name, nil
}

func (p *pod) Detach() { _ = p.Close() }

// Destroy leaves to the sweep whatever it cannot remove now: with no stream, the box ends by itself.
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
		if err != nil || made.Annotations[noteHolder] != p.holder ||
			!apierrors.IsConflict(p.remove(ctx, p.name, &metav1.Preconditions{ResourceVersion: &made.ResourceVersion})) {
			return
		}
	}
}
