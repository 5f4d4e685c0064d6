// Package acme gets the daemon's certificate from an ACME authority, such as Let's Encrypt, and renews it while the
// daemon runs. It answers the TLS-ALPN-01 challenge on the daemon's own port, so no other port has to be open.
package acme

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/cafile"
)

// Config says which certificate to get, and from whom.
type Config struct {
	// Domain is the one name on the certificate.
	Domain string
	// Email is the account's contact. It may be empty.
	Email string
	// URL is that of the authority's directory. The default is Let's Encrypt's.
	URL string
	// CAFile has the PEM certificates to trust for URL. The default is the system's.
	CAFile string
	// Dir keeps the account's key, the certificate and its key.
	Dir string
	// CheckEvery is how often to see whether renewal is due. The default is ten minutes.
	CheckEvery time.Duration
	// Logger is told of each certificate, and of each failure to get one.
	Logger *slog.Logger
}

// A Manager keeps one certificate current.
type Manager struct {
	domain string
	cache  *certmagic.Cache
	magic  *certmagic.Config
	issuer certmagic.ACMEIssuer
}

// New checks the files that config names. It does not contact the authority: [Manager.Start] does.
func New(config Config) (*Manager, error) {
	roots, err := cafile.Read(config.CAFile)
	if err != nil {
		return nil, fmt.Errorf("PLIMSOLL_ACME_CA_FILE: %w", err)
	}
	if err := privatefs.Dir(config.Dir); err != nil {
		return nil, fmt.Errorf("PLIMSOLL_STATE_DIR, which keeps the certificate: %w", err)
	}
	logger := newZapLogger(config.Logger)
	m := &Manager{domain: config.Domain}
	m.cache = certmagic.NewCache(certmagic.CacheOptions{
		GetConfigForCert:   func(certmagic.Certificate) (*certmagic.Config, error) { return m.magic, nil },
		RenewCheckInterval: config.CheckEvery,
		Logger:             logger,
	})
	m.magic = certmagic.New(m.cache, certmagic.Config{
		Storage: &certmagic.FileStorage{Path: config.Dir},
		// A probe that connects by address names no server.
		DefaultServerName: config.Domain,
		// Our clients do not read a stapled answer, and Let's Encrypt no longer gives one.
		OCSP:   certmagic.OCSPConfig{DisableStapling: true},
		Logger: logger,
	})
	m.issuer = certmagic.ACMEIssuer{
		CA:                   cmp.Or(config.URL, certmagic.LetsEncryptProductionCA),
		Email:                config.Email,
		Agreed:               true,
		TrustedRoots:         roots,
		DisableHTTPChallenge: true,
		Logger:               logger,
	}
	return m, nil
}

// TLSConfig returns a server's TLS settings. Handshakes fail until there is a certificate. No handshake makes the
// manager ask for one, so a stranger cannot use up the authority's rate limits.
func (m *Manager) TLSConfig() *tls.Config {
	config := m.magic.TLSConfig()
	config.MinVersion = tls.VersionTLS12
	config.NextProtos = append([]string{"h2", "http/1.1"}, config.NextProtos...)
	return config
}

// Start loads the stored certificate, or begins to get one in the background, where failures are logged and tried
// again. The server must be listening at addr already.
func (m *Manager) Start(ctx context.Context, addr *net.TCPAddr) error {
	// The library would open port 443 for the challenge. When it finds its address in use, it leaves the challenge
	// to the server that is there.
	m.issuer.ListenHost = addr.IP.String()
	m.issuer.AltTLSALPNPort = addr.Port
	m.magic.Issuers = []certmagic.Issuer{certmagic.NewACMEIssuer(m.magic, m.issuer)}
	return m.magic.ManageAsync(ctx, []string{m.domain})
}

// Close stops the renewals.
func (m *Manager) Close() { m.cache.Stop() }
