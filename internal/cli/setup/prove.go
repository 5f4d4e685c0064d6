package setup

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/cafile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file starts the daemon, and uses it as a client would.

func (in *installer) startAndProve(ctx context.Context) error {
	tlsConfig, err := in.clientTLS()
	if err != nil {
		return err
	}
	token, remove, err := in.makeSetupCaller()
	if err != nil {
		return err
	}
	defer remove()
	start := time.Now()
	err = in.restart(ctx)
	if err == nil {
		err = in.awaitCertificate(ctx, tlsConfig, start)
	}
	if err == nil {
		err = in.runCell(ctx, tlsConfig, token)
	}
	if err != nil && ctx.Err() == nil {
		in.showLog(ctx, start)
	}
	return err
}

func (in *installer) clientTLS() (*tls.Config, error) {
	roots, err := cafile.Read(in.settings.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	return &tls.Config{ServerName: in.domain(), RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

// dial connects to the daemon's own address, because many servers cannot reach their public one.
func (in *installer) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, in.settings.ListenAddr())
}

// awaitCertificate waits until the daemon listens, and then until it has a valid certificate for its name.
func (in *installer) awaitCertificate(ctx context.Context, tlsConfig *tls.Config, start time.Time) error {
	in.detail("waiting for the daemon, which checks its image and makes its first box")
	deadline := time.Now().Add(in.Wait)
	listening := false
	for wait.For(ctx, time.Second) {
		if !isRunning(ctx) {
			return errors.New("the daemon has stopped, and the log above says why")
		}
		conn, err := in.dial(ctx, "tcp", "")
		if err == nil {
			if !listening {
				in.detail("waiting for its certificate")
			}
			listening = true
			err = in.handshake(ctx, conn, tlsConfig)
		}
		_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
		switch {
		case err == nil:
			return nil
		case untrusted:
			return fmt.Errorf("%w: install the package ca-certificates, or give a private authority's root with --ca-file", err)
		case listening && authorityRefused(ctx, start):
			return fmt.Errorf("the authority gave no certificate, and the log above says why. If its check of the name failed: "+
				"port 443 at every address of %s must lead here, past any firewall and with no proxy that ends TLS. The daemon keeps trying", in.domain())
		case time.Now().After(deadline):
			return fmt.Errorf("the daemon is not serving a valid certificate after %s: %w", in.Wait, err)
		}
	}
	return ctx.Err()
}

// handshake closes conn.
func (in *installer) handshake(ctx context.Context, conn net.Conn, tlsConfig *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	secured := tls.Client(conn, tlsConfig)
	defer secured.Close()
	if err := secured.HandshakeContext(ctx); err != nil {
		return err
	}
	certificate := secured.ConnectionState().PeerCertificates[0]
	in.detail("the certificate is from %q, and valid until %s", certificate.Issuer.CommonName, certificate.NotAfter.Format(time.DateOnly))
	return nil
}

// runCell relies on the client, which checks the receipt and refuses an answer from below the floor.
func (in *installer) runCell(ctx context.Context, tlsConfig *tls.Config, token string) error {
	transport := &http.Transport{DialContext: in.dial, TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	daemon, err := client.New(client.Config{URL: in.url(), Token: token, Transport: transport})
	if err != nil {
		return err
	}
	defer daemon.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	result, err := daemon.Sandbox.Run(ctx, sandbox.Request{
		Language:         sandbox.LanguagePython,
		Code:             "import pandas\nint(pandas.Series([6, 7]).prod())",
		MinimumIsolation: sandbox.IsolationKernel,
	})
	if err != nil {
		return fmt.Errorf("the Python cell: %w", err)
	}
	if result.Value != "42" {
		return fmt.Errorf("the Python cell gave %q in place of 42, with the outcome %v and the error %+v", result.Value, result.Outcome, result.Error)
	}
	in.detail("a Python cell gave 42 at %s, and its receipt is valid", result.Isolation)
	return nil
}
