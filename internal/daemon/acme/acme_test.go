package acme_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/daemon/acme"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

// A site is an HTTPS server whose certificate a [acme.Manager] keeps.
type site struct {
	t      *testing.T
	pebble *Pebble
	config acme.Config
	log    *os.File
}

// newSite takes a domain of the test's own, because certmagic has one queue of jobs for each name in a process.
func newSite(t *testing.T, domain string, validSeconds int) *site {
	s := &site{t: t, pebble: NewPebble(t, validSeconds), log: Must(os.Create(filepath.Join(t.TempDir(), "log")))}
	// This is no t.TempDir, whose removal fails the test if a renewal that was cut off still writes there.
	dir := Must(os.MkdirTemp("", "acme"))
	t.Cleanup(func() {
		t.Log(s.logged())
		_ = s.log.Close()
		_ = os.RemoveAll(dir)
	})
	s.config = acme.Config{
		Domain: domain,
		URL:    s.pebble.URL,
		CAFile: s.pebble.CAFile,
		Dir:    dir,
		Logger: slog.New(slog.NewTextHandler(s.log, nil)),
	}
	return s
}

func (s *site) logged() string { return string(Must(os.ReadFile(s.log.Name()))) }

func (s *site) serve(addr string) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	manager := Must(acme.New(s.config))
	listener := Must(new(net.ListenConfig).Listen(ctx, "tcp", addr))
	server := &http.Server{TLSConfig: manager.TLSConfig(), ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	Must(0, manager.Start(ctx, listener.Addr().(*net.TCPAddr)))
	return func() {
		cancel()
		manager.Close()
		_ = server.Close()
	}
}

// serial returns the number of the certificate that is served for a name, or "" unless that is valid.
func (s *site) serial(name string) string {
	dialer := tls.Dialer{Config: Trusting(s.pebble.RootFile)}
	dialer.Config.ServerName = name
	conn, err := dialer.DialContext(s.t.Context(), "tcp", s.pebble.Addr)
	if err != nil {
		return ""
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.String()
}

// awaitOther waits for a valid certificate whose serial number is not old.
func (s *site) awaitOther(old string) (serial string) {
	Eventually(s.t, "a new certificate is served", func() bool {
		time.Sleep(50 * time.Millisecond)
		serial = s.serial(s.config.Domain)
		return serial != "" && serial != old
	})
	return serial
}

func TestACertificateIsRenewedWithoutARestart(t *testing.T) {
	s := newSite(t, "renewed.example.com", 12)
	s.config.CheckEvery = time.Second
	defer s.serve(s.pebble.Addr)()
	s.awaitOther(s.awaitOther(""))
	Eventually(t, "the log tells of the renewal", func() bool { return strings.Contains(s.logged(), "certificate renewed successfully") })
}

func TestARestartUsesTheStoredCertificate(t *testing.T) {
	s := newSite(t, "stored.example.com", 90*24*3600)
	stop := s.serve(s.pebble.Addr)
	first := s.awaitOther("")
	if s.serial("stranger.example.com") != "" || strings.Contains(s.logged(), "stranger") {
		t.Error("a handshake for another name was served, or reached the authority")
	}
	stop()
	defer s.serve(s.pebble.Addr)()
	if second := s.awaitOther(""); second != first {
		t.Error("the restart got another certificate")
	}
}

func TestAFailedChallengeIsLoggedWithItsCause(t *testing.T) {
	s := newSite(t, "unreachable.example.com", 3600)
	defer s.serve("127.0.0.1:0")()
	Eventually(t, "the log has the cause", func() bool {
		_, failure, _ := strings.Cut(s.logged(), `level=ERROR msg="could not get certificate from issuer"`)
		return strings.Contains(failure, "Failed to connect to "+s.pebble.Addr)
	})
}

func TestABadCAFileIsNamed(t *testing.T) {
	if _, err := acme.New(acme.Config{CAFile: "acme.go"}); err == nil || !strings.Contains(err.Error(), "acme.go has no PEM certificate") {
		t.Error("got", err)
	}
}

// The library would add to the start-up time of every plimsoll command.
func TestOnlyTheDaemonLinksTheLibrary(t *testing.T) {
	for program, want := range map[string]bool{"plimsoll": false, "plimsolld": true} {
		packages := Must(exec.CommandContext(t.Context(), "go", "list", "-deps", "../../../cmd/"+program).Output())
		if got := strings.Contains(string(packages), "certmagic"); got != want {
			t.Errorf("%s links certmagic: %t", program, got)
		}
	}
}
