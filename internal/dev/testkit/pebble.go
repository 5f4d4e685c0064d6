package testkit

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// A Pebble is Let's Encrypt's ACME server for tests, on loopback. It really checks each challenge, and to it every
// name means 127.0.0.1.
type Pebble struct {
	// URL is that of its directory, and CAFile has the certificate with which it serves that.
	URL, CAFile string
	// RootFile has the root of the certificates that it issues.
	RootFile string
	// Addr is where it looks for the answer to a challenge, in place of port 443.
	Addr string
}

// NewPebble starts an authority whose certificates last for so many seconds. It calls [Skip] if Pebble is missing.
func NewPebble(tb testing.TB, validSeconds int) *Pebble {
	tb.Helper()
	if _, err := exec.LookPath("pebble"); err != nil {
		Skip(tb, "this needs Debian's package pebble")
	}
	dir := tb.TempDir()
	certFile, keyFile := Certificate(tb)
	api, management, dns := Loopback(FreePort(tb)), Loopback(FreePort(tb)), Loopback(FreePort(tb))
	challengePort := FreePort(tb)
	configFile := filepath.Join(dir, "config.json")
	Must(0, os.WriteFile(configFile, Must(json.Marshal(map[string]any{"pebble": map[string]any{
		"listenAddress":             api,
		"managementListenAddress":   management,
		"certificate":               certFile,
		"privateKey":                keyFile,
		"tlsPort":                   challengePort,
		"certificateValidityPeriod": validSeconds,
	}})), 0o600))

	background(tb, exec.CommandContext(tb.Context(), "pebble-challtestsrv", "-dns01", dns, "-management", "127.0.0.1:0",
		"-defaultIPv6=", "-http01=", "-https01=", "-tlsalpn01="))
	server := exec.CommandContext(tb.Context(), "pebble", "-config", configFile, "-dnsserver", dns)
	// By default Pebble delays, refuses and skips steps at random.
	server.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}
	background(tb, server)
	for _, addr := range []string{api, management, dns} {
		Eventually(tb, "Pebble listens at "+addr, func() bool {
			conn, err := new(net.Dialer).DialContext(tb.Context(), "tcp", addr)
			return err == nil && conn.Close() == nil
		})
	}

	transport := &http.Transport{TLSClientConfig: Trusting(certFile)}
	defer transport.CloseIdleConnections()
	response := Must(transport.RoundTrip(Must(http.NewRequestWithContext(tb.Context(), http.MethodGet, "https://"+management+"/roots/0", nil))))
	defer response.Body.Close()
	p := &Pebble{
		URL:      "https://" + api + "/dir",
		CAFile:   certFile,
		RootFile: filepath.Join(dir, "root.pem"),
		Addr:     Loopback(challengePort),
	}
	Must(0, os.WriteFile(p.RootFile, Must(io.ReadAll(response.Body)), 0o600))
	return p
}

// Trusting returns a client's TLS settings that trust only the certificates in a PEM file.
func Trusting(file string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(Must(os.ReadFile(file)))
	return &tls.Config{RootCAs: roots}
}
