package broker

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// This file follows a redirect to an origin that the route lists, as from an export to its file.

const maxRedirects = 5

// A redirectOrigin is one of a route's Redirects.
type redirectOrigin struct {
	scheme, port string
	// host starts with a dot if it stands for the names beneath it.
	host string
}

func originOf(u *url.URL) redirectOrigin {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return redirectOrigin{scheme: u.Scheme, port: port, host: strings.ToLower(u.Hostname())}
}

func parseRedirects(texts []string) (origins []redirectOrigin, _ error) {
	for i, text := range texts {
		origin, err := parseRedirect(strings.TrimSpace(text))
		if err != nil {
			return nil, atField(err, strconv.Itoa(i))
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

func parseRedirect(text string) (redirectOrigin, error) {
	u, err := parseURL(text)
	if err != nil {
		return redirectOrigin{}, err
	}
	if strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return redirectOrigin{}, errors.New("an origin has no path or query: write it like https://files.example.com")
	}
	origin := originOf(u)
	parent, wildcard := strings.CutPrefix(origin.host, "*.")
	if strings.Contains(parent, "*") || strings.HasPrefix(parent, ".") || wildcard && !strings.Contains(parent, ".") {
		return redirectOrigin{}, errors.New("a * stands for the names beneath a domain: write it like https://*.example.com")
	}
	if wildcard {
		origin.host = "." + parent
	}
	return origin, nil
}

func (o redirectOrigin) covers(u *url.URL) bool {
	other := originOf(u)
	beneath := o.host[0] == '.' && strings.HasSuffix(other.host, o.host) && net.ParseIP(other.host) == nil && isName(other.host)
	return other.scheme == o.scheme && other.port == o.port && (other.host == o.host || beneath)
}

// redirectTarget returns where a response leads, or nil if the route does not follow it.
func (r *route) redirectTarget(res *http.Response) *url.URL {
	switch res.StatusCode {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		// These ask for the same request again, and a body is only ever sent to the API.
		if !isReadMethod(res.Request.Method) {
			return nil
		}
	default:
		return nil
	}
	to, err := res.Location()
	if err != nil || to.User != nil || !slices.ContainsFunc(r.redirects, func(o redirectOrigin) bool { return o.covers(to) }) {
		return nil
	}
	return to
}

// follow returns the response at the end of the listed redirects, which may be res itself. It closes the others.
func (o *outgoing) follow(ctx context.Context, res *http.Response) (*http.Response, *apicall.Error) {
	for hops := 0; ; hops++ {
		to := o.route.redirectTarget(res)
		if to == nil {
			return res, nil
		}
		_ = res.Body.Close()
		if hops == maxRedirects {
			return nil, apicall.Fail(apicall.CodeUpstream, "it redirected more than %d times", maxRedirects)
		}
		if _, _, secrets := o.grant.state(); secrets.foundIn([]byte(to.String())) {
			return nil, errEchoed
		}
		if failure := o.budgets.spendCall(); failure != nil {
			return nil, failure
		}
		// The headers are built from nothing, so that no credential and no user's name can go along.
		next := &http.Request{
			Method: http.MethodGet,
			URL:    to,
			Header: http.Header{"User-Agent": {userAgent}, "Accept": {"*/*"}},
		}
		if o.method == http.MethodHead {
			next.Method = http.MethodHead
		}
		var err error
		res, err = o.grant.transport.RoundTrip(next.WithContext(ctx))
		if err != nil && ctx.Err() != nil {
			return nil, contextFailure(ctx)
		}
		if err != nil {
			return nil, apicall.Fail(apicall.CodeUpstream, "the place that it redirected to gave no answer: %s", networkProblem(err))
		}
	}
}
