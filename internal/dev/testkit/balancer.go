package testkit

import (
	"net/http"
	"sync/atomic"
)

// A Balancer sends requests to its hosts in rotation, like a load balancer that knows nothing of sessions.
type Balancer struct {
	// Hosts are host:port addresses. There must be at least one.
	Hosts []string
	// Next sends the request on. It must not be nil.
	Next http.RoundTripper
	sent atomic.Int64
}

// RoundTrip implements [http.RoundTripper].
func (b *Balancer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Host = b.Hosts[b.sent.Add(1)%int64(len(b.Hosts))]
	return b.Next.RoundTrip(req)
}
