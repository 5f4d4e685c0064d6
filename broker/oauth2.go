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

// OAuth2 is a [Minter] that fetches an access token for each run, with the client credentials flow.
type OAuth2 struct {
	// TokenURL is reached like the API: with the grant's RootCAs, and no proxy or redirect.
	TokenURL, ClientID string
	// Secret is the client's secret.
	Secret Secret
	Scopes []string
	// Params are added to the token request, such as "audience".
	Params map[string]string
}

// Mint implements [Minter].
func (o OAuth2) Mint(ctx context.Context, _ string, _ Use) (string, error) {
	secret, err := o.Secret.read()
	if err != nil {
		return "", err
	}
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
		return "", fmt.Errorf("the token endpoint answered %d", refused.Response.StatusCode)
	}
	if err != nil {
		return "", errors.New("the token endpoint gave no token: " + networkProblem(err))
	}
	return token.AccessToken, nil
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
