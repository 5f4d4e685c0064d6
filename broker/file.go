package broker

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/yamlfile"
)

// This file reads a grants file. The entry types mirror its YAML, and a reader turns them into grants.

// Load returns a broker for the grants in a file, and ignores config.Grants. An error about the file's content
// names its line.
func Load(path string, config Config) (*Broker, error) {
	config.Grants = nil
	b, _ := New(config) // With no grants, it cannot fail.
	if err := b.Reload(path); err != nil {
		return nil, err
	}
	return b, nil
}

// Reload is [Broker.Replace] with the grants in a file.
func (b *Broker) Reload(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	configs, err := Parse(path, data)
	if err != nil {
		return err
	}
	return withLine(path, data, b.Replace(configs))
}

// Parse reads and checks the content of a grants file, which docs/grants.md describes. It reads no secret.
// Name is the file's path: errors start with it, and relative paths in the file are taken from its folder.
func Parse(name string, data []byte) (map[string]Grant, error) {
	var file struct{ Grants map[string]grantEntry }
	if err := yamlfile.Decode(data, &file); err != nil {
		if line := regexp.MustCompile(`(?s)^line (\d+): (.*)`).FindStringSubmatch(err.Error()); line != nil {
			return nil, fmt.Errorf("%s:%s: %s", name, line[1], line[2])
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if file.Grants == nil {
		return nil, fmt.Errorf("%s: it has no grants: write \"grants: {}\" if that is meant", name)
	}
	grants := make(map[string]Grant, len(file.Grants))
	for _, key := range slices.Sorted(maps.Keys(file.Grants)) {
		r := reader{dir: filepath.Dir(name)}
		g := r.grant(file.Grants[key])
		if err := cmp.Or(r.err, g.check(key)); err != nil {
			return nil, withLine(name, data, atField(err, "grants", key))
		}
		grants[key] = g
	}
	return grants, nil
}

// withLine puts the file's name and line in front of an error about a field, and leaves any other error as it
// is.
func withLine(name string, data []byte, err error) error {
	if field, ok := errors.AsType[*fieldError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, yamlfile.Line(data, field.path), err)
	}
	return err
}

type grantEntry struct {
	Description, Declarations string
	BaseURL                   string `yaml:"base_url"`
	CAFile                    string `yaml:"ca_file"`
	Callers                   []string
	AllowInSessions           bool `yaml:"allow_in_sessions"`
	Credential                *credentialEntry
	Headers                   map[string]string
	RequestHeaders            []string `yaml:"request_headers"`
	ResponseHeaders           []string `yaml:"response_headers"`
	Limits                    limitsEntry
	Bind                      struct{ Headers, Params, Claims map[string]string }
	Routes                    []routeEntry
}

type secretEntry struct{ Env, File string }

type credentialEntry struct {
	Secret      secretEntry `yaml:",inline"`
	FromRequest bool        `yaml:"from_request"`
	JWT         *struct {
		Key                   secretEntry
		KeyID                 string `yaml:"key_id"`
		Issuer, Audience, TTL string
	}
	OAuth2 *struct {
		TokenURL string `yaml:"token_url"`
		ClientID string `yaml:"client_id"`
		Secret   secretEntry
		Scopes   []string
		Params   map[string]string
		Reuse    bool
	}
	Header, Prefix string
	Basic          bool
	BasicUser      string `yaml:"basic_user"`
}

// A limitsEntry holds its values as text, so that a limit of zero, which is refused, can be told from one that
// was left out.
type limitsEntry struct {
	Calls, Bytes, Time, Timeout string
	InFlight                    string `yaml:"in_flight"`
	ResponseBytes               string `yaml:"response_bytes"`
	FileBytes                   string `yaml:"file_bytes"`
}

// A reader turns entries into a Grant, and keeps the first error.
type reader struct {
	dir string
	err error
}

// fail notes an error about the field at path, unless err is nil or there was an earlier one.
func (r *reader) fail(err error, path ...string) { r.err = cmp.Or(r.err, atField(err, path...)) }

func (r *reader) grant(e grantEntry) Grant {
	g := Grant{
		Description:     e.Description,
		Declarations:    e.Declarations,
		BaseURL:         strings.TrimSpace(e.BaseURL),
		Callers:         e.Callers,
		AllowInSessions: e.AllowInSessions,
		Bind:            Bind(e.Bind),
		Headers:         e.Headers,
		RequestHeaders:  e.RequestHeaders,
		ResponseHeaders: e.ResponseHeaders,
		Limits:          r.limits(e.Limits),
	}
	if e.Credential != nil {
		g.Credential = r.credential(e.Credential)
	}
	if e.CAFile != "" {
		pem, err := os.ReadFile(r.path(e.CAFile))
		g.RootCAs = x509.NewCertPool()
		if err == nil && !g.RootCAs.AppendCertsFromPEM(pem) {
			err = errors.New("it holds no PEM certificate")
		}
		r.fail(err, "ca_file")
	}
	for i, entry := range e.Routes {
		g.Routes = append(g.Routes, r.route(entry, "routes", strconv.Itoa(i)))
	}
	return g
}

func (r *reader) credential(e *credentialEntry) Credential {
	var minters []Minter
	if e.Secret != (secretEntry{}) {
		minters = append(minters, r.secret(e.Secret, "credential"))
	}
	if e.FromRequest {
		minters = append(minters, FromRequest{})
	}
	if j := e.JWT; j != nil {
		minters = append(minters, JWT{
			Key:      r.secret(j.Key, "credential", "jwt", "key"),
			KeyID:    j.KeyID,
			Issuer:   j.Issuer,
			Audience: j.Audience,
			TTL:      parseField(r, parseDuration, j.TTL, []string{"credential", "jwt"}, "ttl"),
		})
	}
	if o := e.OAuth2; o != nil {
		minter := OAuth2{
			TokenURL: o.TokenURL,
			ClientID: o.ClientID,
			Secret:   r.secret(o.Secret, "credential", "oauth2", "secret"),
			Scopes:   o.Scopes,
			Params:   o.Params,
			Reuse:    o.Reuse,
		}
		r.fail(minter.check(), "credential")
		minters = append(minters, minter)
	}
	if len(minters) != 1 {
		r.fail(errors.New("give exactly one of env, file, from_request, jwt and oauth2"), "credential")
		return Credential{}
	}
	return Credential{
		Minter:    minters[0],
		Header:    e.Header,
		Prefix:    e.Prefix,
		Basic:     e.Basic,
		BasicUser: e.BasicUser,
	}
}

func (r *reader) secret(e secretEntry, path ...string) Secret {
	if (e.Env == "") == (e.File == "") {
		r.fail(errors.New("give either env or file"), path...)
	} else if !onlyAlphanumericOr(e.Env, "_") {
		r.fail(errors.New("env takes a variable's name, without $, and not its value"), path...)
	}
	return Secret{Env: e.Env, File: r.path(e.File)}
}

// path resolves a file name against the folder of the grants file.
func (r *reader) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(r.dir, name)
}

func (r *reader) limits(e limitsEntry, path ...string) Limits {
	path = append(path, "limits")
	return Limits{
		Calls:         parseField(r, parseCount, e.Calls, path, "calls"),
		InFlight:      parseField(r, parseCount, e.InFlight, path, "in_flight"),
		Bytes:         parseField(r, size.Parse, e.Bytes, path, "bytes"),
		ResponseBytes: parseField(r, size.Parse, e.ResponseBytes, path, "response_bytes"),
		FileBytes:     parseField(r, size.Parse, e.FileBytes, path, "file_bytes"),
		Time:          parseField(r, parseDuration, e.Time, path, "time"),
		Timeout:       parseField(r, parseDuration, e.Timeout, path, "timeout"),
	}
}

// parseField parses the text of the field key under path. It returns zero for a field that was left out, and
// notes any error in r.
func parseField[T any](r *reader, parse func(string) (T, error), text string, path []string, key string) (parsed T) {
	if text != "" {
		var err error
		parsed, err = parse(text)
		r.fail(atField(err, key), path...)
	}
	return parsed
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number above zero", text)
	}
	return n, nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a duration: write it like 500ms, 30s or 5m", text)
	}
	return d, nil
}
