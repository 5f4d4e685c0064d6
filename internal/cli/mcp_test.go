package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

func TestMCPOverHTTPFollowsItsCertificateAndCallers(t *testing.T) {
	cert, key := Certificate(t)
	newCert, newKey := Certificate(t)
	trustsOld, trustsNew := clientTrusting(cert), clientTrusting(newCert)
	callersFile := filepath.Join(t.TempDir(), "callers.yaml")
	var token string
	Must(0, callers.Edit(callersFile, func(f *callers.File) (err error) {
		token, err = f.Create("app", 0)
		return err
	}))
	t.Setenv("PLIMSOLL_URL", "")
	t.Setenv("SANDBOX_PROVIDER", "disabled")
	t.Setenv("PLIMSOLL_TLS_CERT", cert)
	t.Setenv("PLIMSOLL_TLS_KEY", key)
	url := serveMCP(t, callersFile)

	// status makes a GET on a new connection, and returns 0 if it could not. The endpoint takes no
	// GET, but says so only to a caller whose token is good.
	const accepted = http.StatusMethodNotAllowed
	status := func(client *http.Client) int {
		req := Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		req.Header.Set("Authorization", "Bearer "+token)
		res, err := client.Do(req)
		if err != nil {
			return 0
		}
		defer res.Body.Close()
		return res.StatusCode
	}
	Eventually(t, "the first certificate is served", func() bool { return status(trustsOld) == accepted })
	if status(trustsNew) != 0 {
		t.Fatal("the test cannot tell the two certificates apart")
	}

	Must(0, os.Rename(newCert, cert))
	Must(0, os.Rename(newKey, key))
	Eventually(t, "the renewed certificate is served", func() bool { return status(trustsNew) == accepted })
	if status(trustsOld) != 0 {
		t.Error("the old certificate is still served")
	}

	Must(0, callers.Edit(callersFile, func(f *callers.File) error { return f.Revoke("app") }))
	if got := status(trustsNew); got != http.StatusUnauthorized {
		t.Errorf("the next request with a revoked token got status %d", got)
	}
}

// serveMCP runs `plimsoll mcp --http` on a free port until the test ends, and returns its URL.
func serveMCP(t *testing.T, callersFile string) string {
	probe := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	addr := probe.Addr().String()
	Must(0, probe.Close())

	ctx, stop := context.WithCancel(t.Context())
	cmd := Command()
	cmd.SetArgs([]string{"mcp", "--http", addr, "--callers", callersFile})
	ended := make(chan error, 1)
	go func() { ended <- cmd.ExecuteContext(ctx) }()
	t.Cleanup(func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	return "https://" + addr + "/mcp"
}

func clientTrusting(certFile string) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(Must(os.ReadFile(certFile)))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return &http.Client{Transport: transport}
}
