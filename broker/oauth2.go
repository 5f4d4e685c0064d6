package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// OAuth2 is a [Minter] that fetches an access token for each run, with the client credentials flow.
type OAuth2 struct {
	// TokenURL is reached like the API: with the grant's RootCAs, and no proxy or redirect.
	TokenURL, ClientID string
	// Secret is the client's secret.
	Secret Secret
	Scopes []string
	// Params are added to the token request, such as "audience".
	Params map[string]string
	// Reuse lets all of a grant's runs share one token, until it is about to expire or the API answers 401.
	Reuse bool
}

// Mint implements [Minter].
func (o OAuth2) Mint(ctx context.Context, _ string, _ Use) (string, error) {
	secret, err := o.Secret.read()
	if err != nil {
		return "", err
	}
	token, err := o.fetch(ctx, secret)
	if err != nil {
		return "", err
	}
	return token.AccessToken, nil
}

func (o OAuth2) fetch(ctx context.Context, secret string) (*oauth2.Token, error) {
	config := clientcredentials.Config{
		ClientID:       o.ClientID,
		ClientSecret:   secret,
		TokenURL:       o.TokenURL,
		Scopes:         o.Scopes,
		EndpointParams: url.Values{},
	}
	for name, value := range o.Params {
		config.EndpointParams.Set(name, value)
	}
	token, err := config.Token(ctx)
	// The library's errors quote the URL and the answer, which must stay out of the log.
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, fmt.Errorf("the token endpoint answered %d", refused.Response.StatusCode)
	}
	if err != nil {
		return nil, errors.New("the token endpoint gave no token: " + networkProblem(err))
	}
	return token, nil
}

// A tokenCache is the [Minter] of an [OAuth2] that has Reuse.
type tokenCache struct {
	OAuth2
	// fetching lets one run fetch while the others wait. It is a channel so that they can give up.
	fetching chan struct{}
	last     atomic.Pointer[cachedToken]
}

type cachedToken struct {
	*oauth2.Token
	// clientSecret is what it was fetched with, so that rotating the secret ends its use.
	clientSecret string
	fetched      time.Time
}

// withTokenCache returns a minter as it is, unless it asks for reuse.
func withTokenCache(minter Minter) Minter {
	settings, _ := minter.(OAuth2)
	if pointer, ok := minter.(*OAuth2); ok {
		settings = *pointer
	}
	if !settings.Reuse {
		return minter
	}
	return &tokenCache{OAuth2: settings, fetching: make(chan struct{}, 1)}
}

// Mint implements [Minter].
func (c *tokenCache) Mint(ctx context.Context, _ string, use Use) (string, error) {
	secret, err := c.Secret.read()
	if err != nil {
		return "", err
	}
	select {
	case c.fetching <- struct{}{}:
		defer func() { <-c.fetching }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if last := c.last.Load(); last != nil && last.clientSecret == secret && last.outlasts(use.Timeout) {
		return last.AccessToken, nil
	}
	asked := time.Now()
	token, err := c.fetch(ctx, secret)
	if err != nil {
		return "", err
	}
	c.last.Store(&cachedToken{Token: token, clientSecret: secret, fetched: asked})
	return token.AccessToken, nil
}

// outlasts reports whether the token will still be good at the end of a run. One that is too short-lived for
// that is used for the first half of its life.
func (t *cachedToken) outlasts(run time.Duration) bool {
	return t.Expiry.IsZero() || time.Until(t.Expiry) > min(run+clockSkew, t.Expiry.Sub(t.fetched)/2)
}

// forget drops a token that the API has refused, unless it has been replaced already.
func (c *tokenCache) forget(token string) {
	if last := c.last.Load(); last != nil && last.AccessToken == token {
		c.last.CompareAndSwap(last, nil)
	}
}

func (o OAuth2) verify() error {
	if err := o.check(); err != nil {
		return err
	}
	return atField(o.Secret.verify(), "oauth2", "secret")
}

func (o OAuth2) check() error {
	if _, err := parseURL(o.TokenURL); err != nil {
		return atField(err, "oauth2", "token_url")
	}
	if o.ClientID == "" {
		return atField(errors.New("it is required"), "oauth2", "client_id")
	}
	return nil
}

// withTokenClient makes the oauth2 library use a grant's transport, and follow no redirect.
func withTokenClient(ctx context.Context, transport http.RoundTripper) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
}
