package broker

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/loopback"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
)

// A Grant lets code call some routes of one API.
type Grant struct {
	// Description and Declarations are shown to callers, and so to models: keep the API's
	// address out of them. Declarations is TypeScript.
	Description, Declarations string
	// BaseURL is what a route's path is added to. Plain HTTP is for loopback only.
	BaseURL string
	// RootCAs, if set, are trusted for the API in place of the system's.
	RootCAs *x509.CertPool
	// Callers may use the grant. "*" stands for all.
	Callers []string
	// AllowInSessions accepts that code left by one cell can use a later cell's grant.
	AllowInSessions bool
	Credential      Credential
	// Headers are sent with every call. They are not treated as secrets.
	Headers map[string]string
	// RequestHeaders and ResponseHeaders add to those that the code may send and see.
	RequestHeaders, ResponseHeaders []string
	Limits                          Limits
	Routes                          []Route
}

// Limits are one run's budget, for a grant or for a route. Zero in a field means the
// default for a grant, and no further limit for a route.
type Limits struct {
	// Calls counts refused and retried calls too. The default is 1,000.
	Calls int
	// InFlight is how many calls are sent at once. The others wait. The default is 16.
	InFlight int
	// Bytes bounds all bodies together, both ways. The default is 64 MiB.
	Bytes int64
	// ResponseBytes bounds one answer, decompressed. The default is 8 MiB, and the most is 32 MiB.
	ResponseBytes int64
	// Time bounds the durations of the calls, added up. The default is no limit.
	Time time.Duration
	// Timeout bounds one call, with its retries. The default is 30 seconds.
	Timeout time.Duration
}

const (
	maxResponseBytes = 32 << 20
	maxCalls         = 100_000
	maxNameLength    = 64
)

func (l Limits) check() error {
	switch {
	case min(int64(l.Calls), int64(l.InFlight), l.Bytes, l.ResponseBytes, int64(l.Time), int64(l.Timeout)) < 0:
		return errors.New("a limit cannot be negative")
	case l.Calls > maxCalls:
		return at(fmt.Errorf("the most is %d, since a result lists every call", maxCalls), "calls")
	case l.ResponseBytes > maxResponseBytes:
		return at(fmt.Errorf("the most is %s", size.Format(maxResponseBytes)), "response_bytes")
	}
	return nil
}

// check needs no secret.
func (g *Grant) check(name string) error {
	if !isName(name) || len(name) > maxNameLength {
		return fmt.Errorf(`a grant's name has 1 to %d letters, digits and "_-."`, maxNameLength)
	}
	base, err := parseURL(g.BaseURL)
	switch {
	case err != nil:
		return at(err, "base_url")
	case base.RawQuery != "" || base.ForceQuery:
		return at(errors.New("it cannot have a query"), "base_url")
	case len(g.Callers) == 0 || slices.Contains(g.Callers, ""):
		return at(errors.New(`name the callers that may use the grant, or "*" for all`), "callers")
	case len(g.Routes) == 0:
		return at(errors.New("a grant needs at least one route"), "routes")
	case !utf8.ValidString(g.Description + g.Declarations):
		return errors.New("the description and the declarations must be UTF-8")
	}
	if err := g.checkHeaders(); err != nil {
		return err
	}
	if err := g.Limits.check(); err != nil {
		return at(err, "limits")
	}
	shapes := map[string]bool{}
	for i, r := range g.Routes {
		compiled, err := r.compile()
		if err == nil && shapes[compiled.shape()] {
			err = fmt.Errorf("%s %s is listed twice: put its query parameters together", r.Method, r.Path)
		}
		if err != nil {
			return at(err, "routes", strconv.Itoa(i))
		}
		shapes[compiled.shape()] = true
	}
	return nil
}

func (g *Grant) checkHeaders() error {
	if err := g.Credential.check(); err != nil {
		return at(err, "credential")
	}
	for _, name := range slices.Sorted(maps.Keys(g.Headers)) {
		if err := checkHeader(name, g.Headers[name], g.Credential.header()); err != nil {
			return at(err, "headers", name)
		}
	}
	for i, name := range g.RequestHeaders {
		if err := checkHeader(name, "", g.Credential.header()); err != nil {
			return at(err, "request_headers", strconv.Itoa(i))
		}
	}
	for i, name := range g.ResponseHeaders {
		if strings.EqualFold(name, "Set-Cookie") {
			return at(errors.New("a cookie is a credential, so the code cannot be given it"), "response_headers", strconv.Itoa(i))
		}
	}
	return nil
}

// parseURL's errors leave the URL out, since they are logged.
func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("it must be a URL that starts with https://")
	case u.Scheme == "http" && !loopback.Is(u.Hostname()):
		return nil, errors.New("plain HTTP is for loopback only: use https://")
	case u.User != nil:
		return nil, errors.New("it cannot hold a user or a password: use credential")
	case u.Fragment != "" || strings.ContainsAny(text, "{}"):
		return nil, errors.New("it cannot have a fragment or a {variable}")
	}
	return u, nil
}

func isName(name string) bool { return name != "" && only(name, "_-.") }

// only reports whether text has nothing but ASCII letters, digits and the others.
func only(text, others string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !alphanumeric(r) && !strings.ContainsRune(others, r) })
}

func alphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// A fieldError knows its place among the keys of a grants file, so that it can be given a line.
type fieldError struct {
	path []string
	err  error
}

func at(err error, path ...string) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fieldError](err); ok {
		return &fieldError{slices.Concat(path, inner.path), inner.err}
	}
	return &fieldError{path, err}
}

func (e *fieldError) Error() string { return strings.Join(e.path, ".") + ": " + e.err.Error() }
func (e *fieldError) Unwrap() error { return e.err }
