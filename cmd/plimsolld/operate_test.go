package main

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func setting(d *Daemon, name string) (value string) {
	for _, pair := range d.Env {
		if rest, ok := strings.CutPrefix(pair, name+"="); ok {
			value = rest
		}
	}
	return value
}

// rewrite changes a file, and waits until the daemon has logged one more line with those words.
func rewrite(t *testing.T, d *Daemon, path string, content []byte, words string) {
	t.Helper()
	before := len(d.Log(words))
	Must(0, os.WriteFile(path, content, 0o600))
	Eventually(t, "the log says "+words, func() bool { return len(d.Log(words)) > before })
}

func trusting(d *Daemon, cert, token string) *client.Client {
	return Must(client.New(client.Config{URL: strings.Replace(d.URL, "http:", "https:", 1), Token: token, CAFile: cert, Reconnect: -1}))
}

func TestGrantsAreReloaded(t *testing.T) {
	d := NewDaemon(t)
	api := newUpstream(t, d)
	d.Start()
	session, path := open(t, d, "k", "api"), setting(d, "PLIMSOLL_GRANTS_FILE")
	posts := func(route string) bool {
		req, before := JS("await host.post('"+route+"/1', {})"), api.total.Load()
		req.Grants = []string{"api"}
		_, _ = session.Run(t.Context(), req)
		return api.total.Load() > before
	}
	if !posts("/events") || posts("/other") {
		t.Fatal("the first routes are not in force")
	}
	first := Must(os.ReadFile(path))
	moved := bytes.Replace(first, []byte("/events"), []byte("/other"), 1)
	if rewrite(t, d, path, moved, "msg=reloaded what=grants"); posts("/events") || !posts("/other") {
		t.Error("the new routes are not in force")
	}
	if rewrite(t, d, path, bytes.Replace(moved, []byte("routes"), []byte("roots"), 1), "grants.yaml:7"); !posts("/other") {
		t.Error("a bad file ended the grant")
	}
	secret := filepath.Join(t.TempDir(), "late")
	rewrite(t, d, path, bytes.Replace(first, []byte("env: API_TOKEN"), []byte("file: "+secret), 1), "a file is bad")
	if rewrite(t, d, secret, []byte("a-token-that-came-late"), "msg=reloaded what=grants"); !posts("/events") {
		t.Error("grants that waited for another file are not in force")
	}
	if rewrite(t, d, path, []byte("grants: {}"), "msg=reloaded what=grants"); posts("/events") {
		t.Error("an open session kept a grant that was removed")
	}
}

func TestCertificatesAndCallersAreReloaded(t *testing.T) {
	oldCert, oldKey := Certificate(t)
	newCert, newKey := Certificate(t)
	dir := t.TempDir()
	cert, key, file := filepath.Join(dir, "cert"), filepath.Join(dir, "key"), filepath.Join(dir, "callers.yaml")
	Must(0, os.WriteFile(cert, Must(os.ReadFile(oldCert)), 0o600))
	Must(0, os.Rename(oldKey, key))
	var token string
	Must(0, callers.Edit(file, func(f *callers.File) (err error) { token, err = f.Create("app", 0); return err }))
	d := NewDaemon(t, "PLIMSOLL_TLS_CERT="+cert, "PLIMSOLL_TLS_KEY="+key, "PLIMSOLL_CALLERS_FILE="+file, "PLIMSOLL_TOKEN="+token)
	d.Start()
	serves := func(cert string) bool { _, err := trusting(d, cert, token).Describe(t.Context()); return err == nil }
	session := Must(trusting(d, oldCert, token).OpenSession(t.Context(), client.SessionOptions{}))

	if rewrite(t, d, cert, Must(os.ReadFile(newCert)), "does not match"); !serves(oldCert) || serves(newCert) {
		t.Error("a certificate without its key was put in force")
	}
	if rewrite(t, d, key, Must(os.ReadFile(newKey)), "msg=reloaded what=certificate"); serves(oldCert) || !serves(newCert) {
		t.Error("the new certificate is not in force")
	}
	Value(t, session, "'an open connection goes on'")

	pass, _, err := session.MintToken(t.Context(), 0)
	page := Must(trusting(d, newCert, Must(pass, err)).Session(t.Context(), session.ID()))
	Value(t, page, "1")
	Must(0, callers.Edit(file, func(f *callers.File) error { return f.Revoke("app") }))
	for _, revoked := range []*client.Session{session, page} {
		_, err := revoked.Run(t.Context(), JS("1"))
		Refused(t, err, sandbox.ReasonPermission, "token")
	}
}

func TestHardenedModeListsAllThatIsMissing(t *testing.T) {
	d := NewDaemon(t, "PLIMSOLL_HARDENED=on", "PLIMSOLL_TOKEN=short")
	newUpstream(t, d)
	grants := setting(d, "PLIMSOLL_GRANTS_FILE")
	Must(0, os.Chmod(grants, 0o644))
	lists := func(want ...string) {
		t.Helper()
		err := d.TryStart()
		if err == nil || strings.Count(err.Error(), "\n  - ") != len(want) {
			t.Fatalf("got %v, want %q", err, want)
		}
		for _, words := range want {
			if !strings.Contains(err.Error(), words) {
				t.Errorf("%q is not in: %v", words, err)
			}
		}
	}
	lists("the tier is process", "no TLS", "PLIMSOLL_TOKEN is short", "PLIMSOLL_RUNS_PER_SECOND", "PLIMSOLL_MAX_STORED_BYTES", "grants.yaml has mode 0644")

	cert, key := Certificate(t)
	Must(0, os.Chmod(grants, 0o640))
	d.Env = append(d.Env, "PLIMSOLL_TOKEN="+DaemonToken, "PLIMSOLL_TLS_CERT="+cert, "PLIMSOLL_TLS_KEY="+key, "PLIMSOLL_RUNS_PER_SECOND=10",
		"PLIMSOLL_MAX_STORED_BYTES=1GiB", "SANDBOX_PROVIDER=docker", "DOCKER_HOST="+DockerHost(t), "PLIMSOLL_POOL_SIZE=0")
	image := strings.TrimSpace(string(Must(exec.CommandContext(t.Context(), "docker", "image", "inspect", "--format={{.Id}}", "plimsoll/sandbox").Output())))
	lists("the tier is container", "set SANDBOX_DOCKER_IMAGE to "+image)

	d.Env = append(d.Env, "SANDBOX_DOCKER_RUNTIME=runsc", "SANDBOX_DOCKER_IMAGE="+image)
	d.Start()
	defer d.Stop()
	if res := Must(trusting(d, cert, DaemonToken).Sandbox.Run(t.Context(), JS("1"))); res.Isolation != sandbox.IsolationKernel {
		t.Error("got", res.Isolation)
	}
}

func TestShutdownDrains(t *testing.T) {
	d := NewDaemon(t)
	d.Start()
	started, done := make(chan struct{}, 2), make(chan error, 2)
	req := JS("console.log(); await new Promise((done) => setTimeout(done, 2000)); 'finished'")
	req.OnOutput = func(sandbox.Chunk) { started <- struct{}{} }
	var fresh sandbox.Result
	go func() {
		var err error
		fresh, err = d.Client().Sandbox.Run(t.Context(), req)
		done <- err
	}()
	<-started
	// This call is longer, and its connection is gone by the time of the signal.
	ctx, hangUp := context.WithCancel(t.Context())
	long := req
	long.ID, long.Code = "long", strings.Replace(req.Code, "2000", "4000", 1)
	session := Must(Must(client.New(client.Config{URL: d.URL, Token: DaemonToken, Transport: fragile(ctx), Reconnect: -1})).OpenSession(t.Context(), client.SessionOptions{Key: "k"}))
	go func() { _, _ = session.Run(t.Context(), long) }()
	<-started
	hangUp()

	d.Stop()
	if err := <-done; err != nil || fresh.Value != "'finished'" {
		t.Errorf("a fresh run gave %+v, %v", fresh.Error, err)
	}
	d.Start()
	if _, res, err := open(t, d, "k").Call(t.Context(), "long"); err != nil || res.Value != "'finished'" {
		t.Errorf("a call whose client had gone gave %s, %v", res.Outcome, err)
	}
}

// fragile speaks HTTP/2 on connections that break when ctx ends.
func fragile(ctx context.Context) *http.Transport {
	transport := &http.Transport{Protocols: new(http.Protocols), DialContext: func(dialing context.Context, network, address string) (net.Conn, error) {
		conn := Must(new(net.Dialer).DialContext(dialing, network, address))
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return conn, nil
	}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return transport
}

func TestAMistypedFloorDoesNotGoUnnoticed(t *testing.T) {
	err := NewDaemon(t, "PLIMSOLL_MIN_ISOLATON=kernel").TryStart()
	if err == nil || !strings.Contains(err.Error(), "PLIMSOLL_MIN_ISOLATON is not a setting: did you mean PLIMSOLL_MIN_ISOLATION?") {
		t.Error("a near miss gave", err)
	}

	callers := filepath.Join(t.TempDir(), "callers.yaml")
	Must(0, os.WriteFile(callers, []byte("callers:\n  app:\n    minimum_isolation:\n    tokens: [{sha256: "+strings.Repeat("a", 64)+"}]\n"), 0o600))
	d := NewDaemon(t, "PLIMSOLL_CALLERS_FILE="+callers, "PLIMSOLL_SERVICE_HOST=127.0.0.1", "PLIMSOLL_PORT=tcp://127.0.0.1:8750")
	d.Start()
	if warnings := d.Log("level=WARN"); len(warnings) != 1 || !strings.Contains(warnings[0], "minimum_isolation is empty") {
		t.Error("the warnings are", warnings)
	}
}
