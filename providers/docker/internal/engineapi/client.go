// Package engineapi calls the few parts of the Docker Engine API that the provider needs.
package engineapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The versions that are spoken are 1.oldest to 1.newest. Docker 20.10 has the first.
const (
	oldest = 41
	newest = 51
)

// A Client is safe for concurrent use.
type Client struct {
	// Host is the engine's address, as DOCKER_HOST gives it.
	Host string
	http *http.Client
	base string
}

// An Error is the engine's own answer.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// IsStatus reports whether the engine answered with that HTTP status.
func IsStatus(err error, status int) bool {
	answer, ok := errors.AsType[*Error](err)
	return ok && answer.Status == status
}

// Connect reaches the engine and agrees on a version. Like the docker command, it reads
// DOCKER_HOST if host is empty, and DOCKER_TLS_VERIFY and DOCKER_CERT_PATH.
func Connect(ctx context.Context, host string) (*Client, error) {
	c := &Client{Host: cmp.Or(host, os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock"), base: "http://engine"}
	network, address, _ := strings.Cut(c.Host, "://")
	if network != "unix" && network != "tcp" {
		return nil, fmt.Errorf("DOCKER_HOST is %q, and must start with unix:// or tcp://", c.Host)
	}
	transport := &http.Transport{MaxIdleConnsPerHost: 16, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	if network == "tcp" && os.Getenv("DOCKER_TLS_VERIFY") != "" {
		var err error
		if transport.TLSClientConfig, err = clientTLS(os.Getenv("DOCKER_CERT_PATH")); err != nil {
			return nil, fmt.Errorf("DOCKER_CERT_PATH: %w", err)
		}
		c.base = "https://" + address
	}
	c.http = &http.Client{Transport: transport}

	var version struct{ APIVersion string }
	if err := c.call(ctx, http.MethodGet, "/version", nil, &version); err != nil {
		return nil, fmt.Errorf("%s: %w", c.Host, err)
	}
	minor, _ := strconv.Atoi(strings.TrimPrefix(version.APIVersion, "1."))
	if minor < oldest {
		return nil, fmt.Errorf("the engine speaks API %s, and Docker 20.10 or later is needed", version.APIVersion)
	}
	c.base += fmt.Sprint("/v1.", min(minor, newest))
	return c, nil
}

func clientTLS(dir string) (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
	authority, readErr := os.ReadFile(filepath.Join(dir, "ca.pem"))
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authority)
	return config, errors.Join(err, readErr)
}

// Close closes the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// send returns a response whose status is not a failure. Its errors hold no address,
// since they may reach a caller.
func (c *Client) send(ctx context.Context, method, path string, body any, header http.Header) (*http.Response, error) {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body)
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	req.Header = header
	res, err := c.http.Do(req)
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("the Docker engine cannot be reached: %w", failure.Err)
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("the Docker engine did not answer: %w", failure.Err)
	}
	if res.StatusCode >= http.StatusBadRequest {
		defer res.Body.Close()
		answer := &Error{Status: res.StatusCode, Message: res.Status}
		_ = json.NewDecoder(res.Body).Decode(answer)
		return nil, answer
	}
	return res, nil
}

func (c *Client) call(ctx context.Context, method, path string, body, result any) error {
	res, err := c.send(ctx, method, path, body, http.Header{"Content-Type": {"application/json"}})
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if result != nil {
		err = json.NewDecoder(res.Body).Decode(result)
	}
	_, _ = io.Copy(io.Discard, res.Body)
	return err
}
