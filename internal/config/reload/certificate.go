package reload

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync/atomic"
)

// TLSConfig returns a server's TLS settings, with a certificate that follows two PEM files until ctx
// ends. New connections get a renewed certificate as soon as it and its key match. TLSConfig fails
// if the files are bad to begin with.
func TLSConfig(ctx context.Context, logger *slog.Logger, certFile, keyFile string) (*tls.Config, error) {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			current.Store(&certificate)
		}
		return err
	}
	if err := Follow(ctx, logger, "certificate", load, certFile, keyFile); err != nil {
		return nil, fmt.Errorf("PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY: %w", err)
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil },
	}, nil
}
