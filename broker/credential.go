package broker

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// A Credential says where a grant's secret comes from and how it is sent. By default it
// goes as a bearer token. The zero Credential sends nothing.
type Credential struct {
	// Minter gives the secret. [Secret], [FromRequest], [JWT] and [OAuth2] are minters.
	Minter Minter
	// Header names the header to send the secret in, after Prefix. The default is Authorization. If both are
	// empty, the prefix is "Bearer ".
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

// FromRequest is a [Minter] of the secret that comes with each request, in [sandbox.Request.Credentials]. A
// request that names the grant and has none is refused.
type FromRequest struct{}

// Mint implements [Minter].
func (FromRequest) Mint(_ context.Context, grant string, use Use) (string, error) {
	return use.Credentials[grant], nil
}

func (c *Credential) fromRequest() bool {
	switch c.Minter.(type) {
	case FromRequest, *FromRequest:
		return true
	}
	return false
}

// A claimsMinter is a [Minter] whose tokens can have a [Bind]'s claims.
type claimsMinter interface {
	mintWithClaims(grant string, use Use, bound map[string]string) (string, error)
}

// A Secret is a [Minter] of a fixed secret. Set exactly one of its fields. White space around the secret is
// dropped.
type Secret struct {
	// Value is the secret itself.
	Value string
	// Env names the environment variable that holds it.
	Env string
	// File holds it, and is read for each run, so that the secret can be rotated.
	File string
}

// Mint implements [Minter].
func (s Secret) Mint(context.Context, string, Use) (string, error) { return s.read() }

func (s Secret) read() (string, error) {
	value, source := s.Value, "the secret"
	if s.Env != "" {
		value, source = os.Getenv(s.Env), "the variable "+s.Env
	} else if s.File != "" {
		content, err := os.ReadFile(s.File)
		if err != nil {
			return "", err
		}
		value, source = string(content), "the file "+s.File
	}
	// Some Windows editors start a file with a byte order mark.
	value = strings.TrimSpace(strings.TrimPrefix(value, "\uFEFF"))
	if value == "" {
		return "", fmt.Errorf("%s is empty or not set", source)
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

// A verifier is a [Minter] that can check its settings and its secret when the grant is loaded, without the
// network.
type verifier interface{ verify() error }

func (c *Credential) header() string { return cmp.Or(c.Header, "Authorization") }

func (c *Credential) basic() bool { return c.Basic || c.BasicUser != "" }

func (c *Credential) check() error {
	switch {
	case c.Minter == nil && (c.basic() || c.Header+c.Prefix != ""):
		return errors.New("it has no secret: give one of env, file, from_request, jwt and oauth2")
	case c.basic() && c.Header+c.Prefix != "":
		return errors.New("basic authentication takes no header or prefix")
	case strings.Contains(c.BasicUser, ":"):
		return atField(errors.New("a user has no colon"), "basic_user")
	case strings.EqualFold(c.header(), "Authorization") || strings.EqualFold(c.Header, "Cookie"):
		// These two names are reserved for a credential, so checkHeader would refuse them. Only the prefix
		// needs checking.
		return atField(checkHeader("X", c.Prefix, ""), "prefix")
	}
	return atField(checkHeader(c.Header, c.Prefix, ""), "header")
}

// prefix returns what comes before the secret in its header.
func (c *Credential) prefix() string {
	if c.Header+c.Prefix == "" {
		return "Bearer "
	}
	// A bare word in Authorization is a scheme, such as "Token", and a space must follow it.
	if strings.EqualFold(c.header(), "Authorization") && c.Prefix != "" && onlyAlphanumericOr(c.Prefix, "") {
		return c.Prefix + " "
	}
	return c.Prefix
}

// minted is a credential for one run.
type minted struct {
	// secret is what the minter gave, and value is the whole value of the header.
	secret, value string
	// forms are what to look for in answers, in case the API echoes the secret.
	forms secretForms
}

func (c *Credential) mint(ctx context.Context, grant string, use Use, claims map[string]string) (_ minted, err error) {
	if c.Minter == nil {
		return minted{}, nil
	}
	if !c.fromRequest() {
		use.Credentials = nil // They are for other APIs.
	}
	use.Attributes = maps.Clone(use.Attributes)
	var secret string
	if len(claims) > 0 {
		secret, err = c.Minter.(claimsMinter).mintWithClaims(grant, use, claims) // The grant has been checked.
	} else {
		secret, err = c.Minter.Mint(ctx, grant, use)
	}
	if err != nil {
		return minted{}, err
	}
	if secret == "" || !httpguts.ValidHeaderFieldValue(secret) {
		return minted{}, errBadSecret
	}
	if !c.basic() {
		return minted{secret: secret, value: c.prefix() + secret, forms: formsOf(secret)}, nil
	}
	user, password := c.BasicUser, secret
	if user == "" {
		user, password, _ = strings.Cut(secret, ":")
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	secrets := []string{secret, encoded}
	// Either half of "user:password" may be the real key. The other is often a dummy such as "X", which would
	// be found in every answer, so short halves are not looked for.
	for half := range strings.SplitSeq(secret, ":") {
		if len(half) >= minFormLength {
			secrets = append(secrets, half)
		}
	}
	return minted{secret: secret, value: "Basic " + encoded, forms: formsOf(secrets...)}, nil
}
