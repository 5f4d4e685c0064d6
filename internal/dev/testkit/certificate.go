package testkit

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate writes a new self-signed certificate for 127.0.0.1 and its key, as PEM files that last until
// the test ends. The certificate is valid for an hour.
func Certificate(tb testing.TB) (certFile, keyFile string) {
	tb.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	Must(0, err)
	template := &x509.Certificate{
		NotAfter:    time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	write := func(kind string, der []byte) string {
		path := filepath.Join(tb.TempDir(), "tls.pem")
		Must(0, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	certFile = write("CERTIFICATE", Must(x509.CreateCertificate(rand.Reader, template, template, public, private)))
	keyFile = write("PRIVATE KEY", Must(x509.MarshalPKCS8PrivateKey(private)))
	return certFile, keyFile
}
