package testkit

import (
	"net/http"
	"sync/atomic"
)

// A Balancer sends each request to the next host, as one that knows nothing of sessions does.
type Balancer struct {
	Hosts []string
	Next  http.RoundTripper
	sent  atomic.Int64
}

// RoundTrip implements [http.RoundTripper].
func (b *Balancer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Host = b.Hosts[b.sent.Add(1)%int64(len(b.Hosts))]
	return b.Next.RoundTrip(req)
}
