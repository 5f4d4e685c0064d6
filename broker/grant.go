package broker

import (
	"cmp"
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
	// Callers names those who may use the grant, and cannot be empty. "*" stands for all.
	Callers []string
	// AllowInSessions lets a session's cells carry the grant. The hazard is that code which one cell
	// leaves behind can use the grant while a later cell carries it.
	AllowInSessions bool
	// Credential is added to every call. The zero Credential sends nothing.
	Credential Credential
	// Bind ties every call to the session's end user.
	Bind Bind
	// Headers are sent with every call. They are not treated as secrets.
	Headers map[string]string
	// RequestHeaders and ResponseHeaders add to those that the code may send and see.
	RequestHeaders, ResponseHeaders []string
	// Limits bound all of one run's calls under this grant.
	Limits Limits
	// Routes are the only calls that the code can make. There must be at least one.
	Routes []Route
}

// Limits are one run's budget, for a grant or for a route. In a grant, zero in a field means the default. In a
// route it means that only the grant's limit applies.
type Limits struct {
	// Calls bounds the number of calls, refused and retried ones included. The default is 1,000, and the most
	// is 100,000.
	Calls int
	// InFlight is how many calls are sent at once. The others wait. The default is 16.
	InFlight int
	// Bytes bounds all bodies together, both ways. The default is 64 MiB.
	Bytes int64
	// ResponseBytes bounds one answer, decompressed. The default is 8 MiB, and the most is 32 MiB.
	ResponseBytes int64
	// FileBytes bounds all saved answers and large uploads together. If it is zero, they count against Bytes
	// and ResponseBytes. In a grant that sets none of the three, the default is 4 GiB.
	FileBytes int64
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

// withDefaults fills in a grant's limits. A route's have no defaults.
func (l Limits) withDefaults() Limits {
	// A limit that the operator has set on bodies must hold for a body that is saved, too.
	if l.Bytes == 0 && l.ResponseBytes == 0 {
		l.FileBytes = cmp.Or(l.FileBytes, 4<<30)
	}
	l.Calls = cmp.Or(l.Calls, 1000)
	l.InFlight = cmp.Or(l.InFlight, 16)
	l.Bytes = cmp.Or(l.Bytes, 64<<20)
	l.ResponseBytes = cmp.Or(l.ResponseBytes, 8<<20)
	l.Timeout = cmp.Or(l.Timeout, 30*time.Second)
	return l
}

func (l Limits) check() error {
	switch {
	case min(int64(l.Calls), int64(l.InFlight), l.Bytes, l.ResponseBytes, l.FileBytes, int64(l.Time), int64(l.Timeout)) < 0:
		return errors.New("a limit cannot be negative")
	case l.Calls > maxCalls:
		return atField(fmt.Errorf("the most is %d, since a result lists every call", maxCalls), "calls")
	case l.ResponseBytes > maxResponseBytes:
		return atField(fmt.Errorf("the most is %s", size.Format(maxResponseBytes)), "response_bytes")
	}
	return nil
}

// check validates the grant without reading its secret, so that a file can be checked on a machine that has
// none.
func (g *Grant) check(name string) error {
	if !isName(name) || len(name) > maxNameLength {
		return fmt.Errorf(`a grant's name has 1 to %d letters, digits and "_-."`, maxNameLength)
	}
	base, err := parseURL(g.BaseURL)
	switch {
	case err != nil:
		return atField(err, "base_url")
	case base.RawQuery != "" || base.ForceQuery:
		return atField(errors.New("it cannot have a query"), "base_url")
	case len(g.Callers) == 0 || slices.Contains(g.Callers, ""):
		return atField(errors.New(`name the callers that may use the grant, or "*" for all`), "callers")
	case len(g.Routes) == 0:
		return atField(errors.New("a grant needs at least one route"), "routes")
	case !utf8.ValidString(g.Description + g.Declarations):
		return errors.New("the description and the declarations must be UTF-8")
	}
	if err := g.checkHeaders(); err != nil {
		return err
	}
	if err := g.Limits.check(); err != nil {
		return atField(err, "limits")
	}
	shapes := map[string]bool{}
	var routes []*route
	for i, r := range g.Routes {
		compiled, err := r.compile()
		if err == nil && shapes[compiled.shape()] {
			err = fmt.Errorf("%s %s is listed twice: put its query parameters together", r.Method, r.Path)
		}
		if err != nil {
			return atField(err, "routes", strconv.Itoa(i))
		}
		shapes[compiled.shape()] = true
		routes = append(routes, compiled)
	}
	return atField(g.checkBind(routes), "bind")
}

func (g *Grant) checkHeaders() error {
	if err := g.Credential.check(); err != nil {
		return atField(err, "credential")
	}
	for _, name := range slices.Sorted(maps.Keys(g.Headers)) {
		if err := checkHeader(name, g.Headers[name], g.Credential.header()); err != nil {
			return atField(err, "headers", name)
		}
	}
	for i, name := range g.RequestHeaders {
		if err := checkHeader(name, "", g.Credential.header()); err != nil {
			return atField(err, "request_headers", strconv.Itoa(i))
		}
	}
	for i, name := range g.ResponseHeaders {
		if strings.EqualFold(name, "Set-Cookie") {
			return atField(errors.New("a cookie is a credential, so the code cannot be given it"), "response_headers", strconv.Itoa(i))
		}
	}
	return nil
}

// parseURL accepts only a URL that a credential may be sent to. Its errors leave the URL out, since they are
// logged.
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

func isName(name string) bool { return name != "" && onlyAlphanumericOr(name, "_-.") }

// onlyAlphanumericOr reports whether text has nothing but ASCII letters, digits and the characters in others.
func onlyAlphanumericOr(text, others string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !alphanumeric(r) && !strings.ContainsRune(others, r) })
}

func alphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
