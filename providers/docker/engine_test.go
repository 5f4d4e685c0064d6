package docker_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker/internal/engine"
)

// dockerCommand runs the real docker command on a configuration of the test's own, with DOCKER_HOST unset.
func dockerCommand(t *testing.T) func(args ...string) {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "")
	return func(args ...string) {
		t.Helper()
		if out, err := exec.CommandContext(t.Context(), "docker", args...).CombinedOutput(); err != nil {
			t.Fatalf("docker %q: %v: %s", args, err, out)
		}
	}
}

// proxyTo is a server, not yet started, that passes each request to the engine on a Unix socket.
func proxyTo(t *testing.T, host string) *httptest.Server {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(host, "unix://"))
	}
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DialContext: dial},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "engine"
		},
	})
	t.Cleanup(server.Close)
	return server
}

func TestTheEngineIsFoundAsTheDockerCommandFindsIt(t *testing.T) {
	host := DockerHost(t)
	run := dockerCommand(t)
	absent := "unix://" + filepath.Join(t.TempDir(), "none.sock")
	run("context", "create", "test", "--docker", "host="+host)
	run("context", "create", "stopped", "--docker", "host="+absent)
	run("context", "use", "test")

	provider, err := docker.New(t.Context(), docker.Config{Boxes: noPool, CacheDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	Value(t, provider.Sandbox, "1")
	Must(0, provider.Close())

	for _, c := range []struct{ setting, dockerHost, dockerContext, want string }{
		{"", "", "stopped", absent + ` (from the Docker context "stopped")`},
		{"", "", "mistyped", `the Docker context "mistyped"`},
		{"", absent, "test", absent + " (from DOCKER_HOST)"},
		{absent, host, "test", absent + " (from the settings)"},
		{"/var/run/docker.sock", "", "", "must start with unix://"},
	} {
		t.Setenv("DOCKER_HOST", c.dockerHost)
		t.Setenv("DOCKER_CONTEXT", c.dockerContext)
		_, err := docker.New(t.Context(), docker.Config{Host: c.setting})
		if !errors.Is(err, docker.ErrNoEngine) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestAnEngineBehindTLS(t *testing.T) {
	server := proxyTo(t, DockerHost(t))
	certs := t.TempDir()
	cert, key := Certificate(t)
	for name, from := range map[string]string{"ca.pem": cert, "cert.pem": cert, "key.pem": key} {
		Must(0, os.Symlink(from, filepath.Join(certs, name)))
	}
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{Must(tls.LoadX509KeyPair(cert, key))},
		ClientAuth:   tls.RequireAnyClientCert,
	}
	server.StartTLS()
	host := "tcp://" + server.Listener.Addr().String()

	run := dockerCommand(t)
	run("context", "create", "remote", "--docker", "host="+host+",ca="+cert+",cert="+cert+",key="+key)
	run("context", "create", "keyless", "--docker", "host="+host+",ca="+cert)
	for name, env := range map[string]map[string]string{
		"a context": {"DOCKER_CONTEXT": "remote"},
		"variables": {"DOCKER_HOST": host, "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": certs},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range env {
				t.Setenv(variable, value)
			}
			provider := Must(docker.New(t.Context(), docker.Config{Boxes: noPool, CacheDir: t.TempDir()}))
			defer provider.Close()
			Value(t, provider.Sandbox, "1")
		})
	}
	t.Setenv("DOCKER_CONTEXT", "keyless")
	if _, err := docker.New(t.Context(), docker.Config{}); !errors.Is(err, docker.ErrNoEngine) {
		t.Error("without the client's certificate:", err)
	}
}

func TestACallerIsNotToldTheEnginesAddress(t *testing.T) {
	server := proxyTo(t, DockerHost(t))
	server.Start()
	provider, o := start(t, docker.Config{Host: "tcp://" + server.Listener.Addr().String(), Boxes: noPool})
	Eventually(t, "the start-up run's box is gone", func() bool { return len(o.list()) == 0 })
	server.Close()

	_, err := provider.Sandbox.Run(t.Context(), JS("1"))
	if err == nil || !strings.Contains(err.Error(), "the Docker engine") || strings.Contains(err.Error(), "127.0.0.1") {
		t.Error("got", err)
	}
}

// A script stands in for ssh, and runs here what ssh would run on the engine's machine.
func TestAnEngineBehindSSH(t *testing.T) {
	o := newOwned(t)
	dir := t.TempDir()
	script := "#!/bin/sh\n[ ! -e " + dir + "/down ] || { echo 'no route to secret.invalid' >&2; exit 255; }\nexec docker system dial-stdio\n"
	Must(0, os.WriteFile(filepath.Join(dir, "ssh"), []byte(script), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	provider := Must(docker.New(t.Context(), docker.Config{Host: "ssh://me@secret.invalid", Boxes: noPool, CacheDir: o.dir}))
	defer provider.Close()
	Value(t, provider.Sandbox, "1")

	// Connections that are open stay so, but each box's stream needs a new one.
	Must(0, os.WriteFile(filepath.Join(dir, "down"), nil, 0o644))
	_, err := provider.Sandbox.Run(t.Context(), JS("1"))
	if err == nil || !strings.Contains(err.Error(), "the Docker engine") || strings.Contains(err.Error(), "secret") {
		t.Error("got", err)
	}
	Must(0, os.Remove(filepath.Join(dir, "down")))
}

func TestAttachingToAStuckEngineEndsWithItsContext(t *testing.T) {
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/attach") {
			<-release
		}
		w.Header().Set("Api-Version", "1.41")
		_, _ = io.WriteString(w, `{"ApiVersion": "1.41"}`)
	}))
	defer server.Close()
	defer close(release)

	stuck := Must(engine.Connect(t.Context(), "tcp://"+server.Listener.Addr().String()))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := stuck.Attach(ctx, "box", io.Discard); !errors.Is(err, context.DeadlineExceeded) {
		t.Error("got", err)
	}
}

func TestPodmanIsRefusedByName(t *testing.T) {
	DockerHost(t) // Where there is a test engine, the tests may run such services.
	if _, err := exec.LookPath("podman"); err != nil {
		Skip(t, "podman is not installed")
	}
	// Podman takes no long path for its state, and a test's own folder has one.
	dir := Must(os.MkdirTemp("", "podman"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "api.sock")
	service := exec.CommandContext(t.Context(), "podman", "--root", dir+"/root", "--runroot", dir+"/run", "--tmpdir", dir+"/tmp",
		"--storage-driver", "vfs", "--cgroup-manager", "cgroupfs", "system", "service", "--time", "0", "unix://"+socket)
	service.Stderr = t.Output()
	Must(0, service.Start())
	t.Cleanup(func() { _ = service.Wait() })
	Eventually(t, "Podman listens", func() bool { _, err := os.Stat(socket); return err == nil })

	_, err := docker.New(t.Context(), docker.Config{Host: "unix://" + socket})
	if !errors.Is(err, docker.ErrUnsupportedEngine) || !strings.Contains(err.Error(), "it is Podman") {
		t.Error("got", err)
	}
}
