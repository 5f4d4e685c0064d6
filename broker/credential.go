package broker

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A Credential says where a grant's secret comes from and how it is sent. By default it
// goes as a bearer token. The zero Credential sends nothing.
type Credential struct {
	Minter Minter
	// Header names the header to send the secret in, after Prefix.
	Header, Prefix string
	// Basic sends basic authentication. With BasicUser the secret is the password. Without
	// it the secret is "user:password", or a user that has no password.
	Basic     bool
	BasicUser string
}

// A Minter gives the secret for one run. It is asked once, at the run's first call under
// the grant, and must be safe for concurrent use. Its errors are logged, never shown to the code.
type Minter interface {
	Mint(ctx context.Context, grant string, use Use) (secret string, err error)
}

// MinterFunc makes a function a [Minter].
type MinterFunc func(ctx context.Context, grant string, use Use) (string, error)

// Mint implements [Minter].
func (f MinterFunc) Mint(ctx context.Context, grant string, use Use) (string, error) {
	return f(ctx, grant, use)
}

// A Secret is a fixed secret, from exactly one place. Space around it is dropped.
type Secret struct {
	Value string
	// Env names a variable.
	Env string
	// File is read for each run, so that the secret can be rotated.
	File string
}

// Mint implements [Minter].
func (s Secret) Mint(context.Context, string, Use) (string, error) { return s.read() }

func (s Secret) read() (string, error) {
	value, place := s.Value, "the secret"
	if s.Env != "" {
		value, place = os.Getenv(s.Env), "the variable "+s.Env
	} else if s.File != "" {
		content, err := os.ReadFile(s.File)
		if err != nil {
			return "", err
		}
		value, place = string(content), "the file "+s.File
	}
	if value = strings.TrimSpace(strings.TrimPrefix(value, "\uFEFF")); value == "" {
		return "", fmt.Errorf("%s is empty or not set", place)
	}
	return value, nil
}

func (s Secret) verify() error {
	value, err := s.read()
	if err == nil && !httpguts.ValidHeaderFieldValue(value) {
		return errBadSecret
	}
	return err
}

var errBadSecret = errors.New("the secret must be one line of text")

// A verifier can tell at start, without the network, that it could not mint.
type verifier interface{ verify() error }

func (c *Credential) header() string { return cmp.Or(c.Header, "Authorization") }

func (c *Credential) basic() bool { return c.Basic || c.BasicUser != "" }

func (c *Credential) check() error {
	switch {
	case c.Minter == nil && (c.basic() || c.Header+c.Prefix != ""):
		return errors.New("it has no secret: give one of env, file, jwt and oauth2")
	case c.basic() && c.Header+c.Prefix != "":
		return errors.New("basic authentication takes no header or prefix")
	case strings.Contains(c.BasicUser, ":"):
		return at(errors.New("a user has no colon"), "basic_user")
	case strings.EqualFold(c.header(), "Authorization") || strings.EqualFold(c.Header, "Cookie"):
		return at(checkHeader("X", c.Prefix, ""), "prefix")
	}
	return at(checkHeader(c.Header, c.Prefix, ""), "header")
}

// minted is a credential for one run.
type minted struct {
	value  string // The header's.
	traces traces
}

func (c *Credential) mint(ctx context.Context, grant string, use Use) (minted, error) {
	if c.Minter == nil {
		return minted{}, nil
	}
	secret, err := c.Minter.Mint(ctx, grant, use)
	if err != nil {
		return minted{}, err
	}
	if secret == "" || !httpguts.ValidHeaderFieldValue(secret) {
		return minted{}, errBadSecret
	}
	if !c.basic() {
		prefix := c.Prefix
		if c.Header+c.Prefix == "" {
			prefix = "Bearer "
		} else if c.header() == "Authorization" && prefix != "" && only(prefix, "") {
			prefix += " " // It is a scheme.
		}
		return minted{prefix + secret, tracesOf(secret)}, nil
	}
	user, password := c.BasicUser, secret
	if user == "" {
		user, password, _ = strings.Cut(secret, ":")
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	secrets := []string{secret, encoded}
	// Either half may be the key, beside a dummy such as "X" that would be found everywhere.
	for half := range strings.SplitSeq(secret, ":") {
		if len(half) >= minEncoded {
			secrets = append(secrets, half)
		}
	}
	return minted{"Basic " + encoded, tracesOf(secrets...)}, nil
}
