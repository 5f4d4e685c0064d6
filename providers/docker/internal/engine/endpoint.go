package engine

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/config"
	dockercontext "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"
)

// An endpoint says how to reach an engine.
type endpoint struct {
	host string
	// source says what chose the address, so that an error can point at it.
	source string
	// context is the name of the Docker context that gave it, if one did.
	context string
	// tls is nil for a plain connection.
	tls *tls.Config
}

// failed adds to an error the engine's address, and what chose it.
func (e endpoint) failed(err error) error {
	err = fmt.Errorf("%s (%s): %w", e.host, e.source, err)
	if e.context != "" {
		return contextError{err, e.context}
	}
	return err
}

// A contextError is about the engine of a Docker context. `plimsoll doctor` recognises it by its
// DockerContext method, and gives advice about contexts.
type contextError struct {
	error
	name string
}

func (e contextError) Unwrap() error { return e.error }

// DockerContext is the context's name.
func (e contextError) DockerContext() string { return e.name }

// findEndpoint follows the docker command's order: the address that it is given, DOCKER_HOST,
// DOCKER_CONTEXT, the context that `docker context use` chose, and last the system's socket.
func findEndpoint(host string) (endpoint, error) {
	configDir := cmp.Or(os.Getenv(config.EnvOverrideConfigDir), config.Dir())
	if host != "" {
		return withEnvTLS(endpoint{host: host, source: "from the settings"}, configDir)
	}
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return withEnvTLS(endpoint{host: host, source: "from DOCKER_HOST"}, configDir)
	}
	// The docker command also goes on without a configuration that it cannot read.
	settings, configErr := config.Load(configDir)
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), settings.CurrentContext, "default")
	if name != "default" {
		found, err := contextEndpoint(configDir, name)
		if err != nil {
			return endpoint{}, contextError{fmt.Errorf("the Docker context %q: %w", name, err), name}
		}
		return found, nil
	}
	standard := endpoint{host: client.DefaultDockerHost, source: "the default"}
	if configErr != nil {
		standard.source += ", after an error in " + configErr.Error()
	}
	return standard, nil
}

// withEnvTLS adds the certificates that DOCKER_TLS_VERIFY asks for.
func withEnvTLS(target endpoint, configDir string) (endpoint, error) {
	if os.Getenv(client.EnvTLSVerify) == "" {
		return target, nil
	}
	address, err := client.ParseHostURL(target.host)
	if err != nil || address.Scheme != "tcp" {
		return target, nil //nolint:nilerr // Only TCP has TLS, and the client reports a bad address.
	}
	dir := cmp.Or(os.Getenv(client.EnvOverrideCertPath), configDir)
	target.tls, err = tlsconfig.Client(tlsconfig.Options{
		CAFile:             filepath.Join(dir, "ca.pem"),
		CertFile:           filepath.Join(dir, "cert.pem"),
		KeyFile:            filepath.Join(dir, "key.pem"),
		ExclusiveRootPools: true,
	})
	if err != nil {
		return endpoint{}, fmt.Errorf("DOCKER_CERT_PATH: %w", err)
	}
	return target, nil
}

// contextEndpoint reads a context from the docker command's own store.
func contextEndpoint(configDir, name string) (endpoint, error) {
	const kind = "docker"
	newEndpoint := func() any { return &dockercontext.EndpointMetaBase{} }
	contexts := store.New(filepath.Join(configDir, "contexts"), store.NewConfig(nil, store.EndpointTypeGetter(kind, newEndpoint)))
	metadata, err := contexts.GetMetadata(name)
	if err != nil {
		return endpoint{}, err
	}
	stored, ok := metadata.Endpoints[kind].(dockercontext.EndpointMetaBase)
	if !ok {
		return endpoint{}, errors.New("it names no Docker engine")
	}
	keys, err := dockercontext.LoadTLSData(contexts, name, kind)
	if err != nil {
		return endpoint{}, err
	}
	target := endpoint{
		host:    cmp.Or(stored.Host, client.DefaultDockerHost),
		source:  fmt.Sprintf("from the Docker context %q", name),
		context: name,
	}
	if keys != nil || stored.SkipTLSVerify {
		target.tls, err = contextTLS(cmp.Or(keys, &dockercontext.TLSData{}), stored.SkipTLSVerify)
	}
	return target, err
}

func contextTLS(keys *dockercontext.TLSData, skipVerify bool) (*tls.Config, error) {
	settings := &tls.Config{InsecureSkipVerify: skipVerify}
	if keys.CA != nil {
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(keys.CA) {
			return nil, errors.New("its ca.pem holds no certificate")
		}
	}
	if keys.Cert != nil {
		pair, err := tls.X509KeyPair(keys.Cert, keys.Key)
		if err != nil {
			return nil, err
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}
