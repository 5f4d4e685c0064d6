package daemon

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/reload"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/daemon/acme"
)

// certificates are where the daemon's certificate comes from: two files, an ACME authority, or nowhere.
type certificates struct {
	// tlsConfig is nil for plain HTTP.
	tlsConfig *tls.Config
	// manager is nil without ACME.
	manager *acme.Manager
}

// openCertificates checks the settings for TLS. The certificate stays current until ctx ends.
func openCertificates(ctx context.Context, s *settings.Settings, logger *slog.Logger) (c certificates, err error) {
	if s.TLSCert != "" {
		c.tlsConfig, err = reload.TLSConfig(ctx, logger, s.TLSCert, s.TLSKey)
		return c, err
	}
	if s.ACME.Domain == "" {
		return c, nil
	}
	dir, err := s.ACMEFolder()
	if err != nil {
		return c, fmt.Errorf("PLIMSOLL_STATE_DIR: %w", err)
	}
	c.manager, err = acme.New(acme.Config{
		Domain: s.ACME.Domain,
		Email:  s.ACME.Email,
		URL:    s.ACME.URL,
		CAFile: s.ACME.CAFile,
		Dir:    dir,
		Logger: logger,
	})
	if err != nil {
		return c, err
	}
	context.AfterFunc(ctx, c.manager.Close)
	c.tlsConfig = c.manager.TLSConfig()
	return c, nil
}

// start must wait for the listener, because an authority checks the domain by connecting to it.
func (c certificates) start(ctx context.Context, listener net.Listener) error {
	if c.manager == nil {
		return nil
	}
	if err := c.manager.Start(ctx, listener.Addr().(*net.TCPAddr)); err != nil {
		return fmt.Errorf("PLIMSOLL_ACME_DOMAIN: %w", err)
	}
	return nil
}
