// Package service is a client for as much of E2B as the provider needs: the API that makes and
// ends sandboxes, and the agent in each, envd, which runs processes.
package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	requestTime = 30 * time.Second
	// A request that meets the rate limit is retried this many times, unless E2B asks for a wait above
	// longestWait.
	retries     = 3
	longestWait = 5 * time.Second
	maxAnswer   = 4 << 20
)

// ErrUnreachable replaces the network's errors, whose text would hold E2B's address. The request may
// have taken effect.
var ErrUnreachable = errors.New("E2B cannot be reached")

// An Error is the API's answer to a request that failed.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return fmt.Sprintf("E2B answered %d: %.300s", e.Code, e.Message) }

// Status returns the HTTP status of an [*Error], and zero for any other error.
func Status(err error) int {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	return 0
}

// Network holds a sandbox's settings for inbound traffic.
type Network struct {
	AllowPublicTraffic *bool `json:"allowPublicTraffic,omitempty"`
}

// A NewSandbox is a request for a sandbox. Always set AllowInternetAccess and Network: the service's
// defaults allow traffic.
type NewSandbox struct {
	TemplateID string            `json:"templateID"`
	Timeout    int               `json:"timeout"`
	Metadata   map[string]string `json:"metadata"`

	AllowInternetAccess *bool   `json:"allow_internet_access"`
	Network             Network `json:"network"`
}

// A Sandbox is what the API says of one. Only [Client.Get] fills in all of it.
type Sandbox struct {
	ID           string            `json:"sandboxID"`
	TemplateID   string            `json:"templateID"`
	Domain       string            `json:"domain,omitempty"`
	AccessToken  string            `json:"envdAccessToken,omitempty"`
	TrafficToken string            `json:"trafficAccessToken,omitempty"`
	Metadata     map[string]string `json:"metadata,omitempty"`

	AllowInternetAccess *bool   `json:"allowInternetAccess,omitempty"`
	Network             Network `json:"network"`
}

// A Client calls E2B.
type Client struct {
	HTTP   *http.Client
	APIKey string
	Domain string
	APIURL string
	// SandboxURL is the address of every sandbox's envd. If it is empty, the address is derived from Domain.
	SandboxURL string
}

// call sends in as JSON, and decodes the answer into out. Either may be nil.
func (c *Client) call(ctx context.Context, method, path string, in, out any) error {
	for try := 0; ; try++ {
		wait, err := c.callOnce(ctx, method, path, in, out)
		if Status(err) != http.StatusTooManyRequests || try == retries || wait > longestWait {
			return err
		}
		backoff := 200 * time.Millisecond << try
		jitter := rand.N(100 * time.Millisecond)
		select {
		case <-time.After(max(wait, backoff) + jitter):
		case <-ctx.Done():
			return err
		}
	}
}

func (c *Client) callOnce(ctx context.Context, method, path string, in, out any) (retryAfter time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	var body []byte
	if in != nil {
		body, _ = json.Marshal(in)
	}
	req, err := http.NewRequestWithContext(ctx, method, c.APIURL+path, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header = http.Header{"X-Api-Key": {c.APIKey}, "Content-Type": {"application/json"}}
	res, err := c.HTTP.Do(req)
	if err != nil {
		return 0, ErrUnreachable
	}
	defer res.Body.Close()
	body, err = io.ReadAll(io.LimitReader(res.Body, maxAnswer))
	if res.StatusCode >= http.StatusMultipleChoices {
		failure := &Error{Message: http.StatusText(res.StatusCode)}
		_ = json.Unmarshal(body, failure) // A proxy's answer may not be JSON.
		failure.Code = res.StatusCode
		seconds, _ := strconv.ParseUint(res.Header.Get("Retry-After"), 10, 16)
		return time.Duration(seconds) * time.Second, failure
	}
	if err != nil || out != nil && json.Unmarshal(body, out) != nil {
		return 0, ErrUnreachable
	}
	return 0, nil
}

func sandboxPath(id string) string { return "/sandboxes/" + url.PathEscape(id) }

// Create starts a sandbox.
func (c *Client) Create(ctx context.Context, wanted NewSandbox) (made Sandbox, err error) {
	err = c.call(ctx, http.MethodPost, "/v2/sandboxes", wanted, &made)
	return made, err
}

// Get reads a sandbox back.
func (c *Client) Get(ctx context.Context, id string) (found Sandbox, err error) {
	err = c.call(ctx, http.MethodGet, sandboxPath(id), nil, &found)
	return found, err
}

// Find lists the sandboxes that have this in their metadata.
func (c *Client) Find(ctx context.Context, key, value string) (found []Sandbox, err error) {
	query := url.Values{"metadata": {url.Values{key: {value}}.Encode()}}
	err = c.call(ctx, http.MethodGet, "/v2/sandboxes?"+query.Encode(), nil, &found)
	return found, err
}

// Extend makes a sandbox expire this many seconds from now.
func (c *Client) Extend(ctx context.Context, id string, seconds int) error {
	return c.call(ctx, http.MethodPost, sandboxPath(id)+"/timeout", map[string]int{"timeout": seconds}, nil)
}

// Delete ends a sandbox. One that is gone is no error.
func (c *Client) Delete(ctx context.Context, id string) error {
	if err := c.call(ctx, http.MethodDelete, sandboxPath(id), nil, nil); Status(err) != http.StatusNotFound {
		return err
	}
	return nil
}
