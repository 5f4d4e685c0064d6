package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	allowedHeaders = "Authorization, Content-Type, Connect-Protocol-Version, Connect-Timeout-Ms, Grpc-Timeout, X-Grpc-Web, X-User-Agent, Traceparent, " +
		protoconv.HeaderRequestID + ", " + protoconv.HeaderDetach
	exposedHeaders = "Grpc-Status, Grpc-Message, Grpc-Status-Details-Bin, " + protoconv.HeaderRequestID
)

// origins are the web origins whose pages may call, each spelled as a browser sends it.
type origins []string

func parseOrigins(listed []string) (all origins, _ error) {
	for _, text := range listed {
		u, err := url.Parse(strings.ToLower(text))
		if err != nil || !isOrigin(u) {
			return nil, fmt.Errorf("%q is not an origin: give a scheme and an ASCII host, such as https://app.example.com, with no path or wildcard", text)
		}
		defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
		all = append(all, u.Scheme+"://"+strings.TrimSuffix(u.Host, defaultPort))
	}
	return all, nil
}

// isOrigin reports whether u is an HTTP scheme and one ASCII host, with nothing else.
func isOrigin(u *url.URL) bool {
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	onlyHost := strings.TrimSuffix(u.String(), "/") == u.Scheme+"://"+u.Host
	plainHost := !strings.ContainsFunc(u.Host, func(r rune) bool { return r == '*' || r > '~' })
	return isHTTP && u.Hostname() != "" && onlyHost && plainHost
}

// allow sets the CORS headers for a page on a listed origin or on the daemon's own, and refuses any other
// page. A request with no Origin is not from a page.
func (o origins) allow(w http.ResponseWriter, r *http.Request) error {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return nil
	}
	header := w.Header()
	header.Add("Vary", "Origin")
	_, host, _ := strings.Cut(origin, "://")
	if host != r.Host && !slices.Contains(o, origin) {
		return sandbox.Refuse(sandbox.ReasonPermission, "the origin %.100q is not in PLIMSOLL_ALLOWED_ORIGINS", origin)
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", exposedHeaders)
	if r.Method == http.MethodOptions {
		header.Set("Access-Control-Allow-Methods", http.MethodPost)
		header.Set("Access-Control-Allow-Headers", allowedHeaders)
		header.Set("Access-Control-Max-Age", "7200")
	}
	return nil
}
