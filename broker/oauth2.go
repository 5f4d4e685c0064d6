package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// OAuth2 mints an access token with the client credentials flow.
type OAuth2 struct {
	// TokenURL is reached like the API: with the grant's RootCAs, and no proxy or redirect.
	TokenURL, ClientID string
	Secret             Secret
	Scopes             []string
	// Params are added to the token request, such as "audience".
	Params map[string]string
}

// Mint implements [Minter].
func (o OAuth2) Mint(ctx context.Context, _ string, _ Use) (string, error) {
	secret, err := o.Secret.read()
	if err != nil {
		return "", err
	}
	config := clientcredentials.Config{ClientID: o.ClientID, ClientSecret: secret, TokenURL: o.TokenURL, Scopes: o.Scopes, EndpointParams: url.Values{}}
	for name, value := range o.Params {
		config.EndpointParams.Set(name, value)
	}
	token, err := config.Token(ctx)
	// The library's errors quote the URL and the answer.
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return "", fmt.Errorf("the token endpoint answered %d", refused.Response.StatusCode)
	} else if err != nil {
		return "", errors.New("the token endpoint gave no token: " + networkProblem(err))
	}
	return token.AccessToken, nil
}

func (o OAuth2) verify() error {
	if err := o.check(); err != nil {
		return err
	}
	return at(o.Secret.verify(), "oauth2", "secret")
}

func (o OAuth2) check() error {
	if _, err := parseURL(o.TokenURL); err != nil {
		return at(err, "oauth2", "token_url")
	}
	if o.ClientID == "" {
		return at(errors.New("it is required"), "oauth2", "client_id")
	}
	return nil
}

func withTokenClient(ctx context.Context, transport http.RoundTripper) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
}
