package broker

import (
	"cmp"
	"context"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// clockSkew is what a token allows for an API whose clock differs.
const clockSkew = 30 * time.Second

// JWT is a [Minter] that signs a new token for each run, with the caller as its subject. The claims "grant"
// and "request_id" name the grant and the run, and [Bind.Claims] can add the end user.
type JWT struct {
	// Key is a PEM private key (Ed25519 for EdDSA, P-256 for ES256, RSA for RS256), or else
	// a secret of at least 32 bytes for HS256.
	Key Secret
	// KeyID, Issuer and Audience are the token's "kid", "iss" and "aud". The default issuer is "plimsoll", and
	// the other two are left out if they are empty.
	KeyID, Issuer, Audience string
	// TTL is how long a token lasts. The default is the run's time limit plus 30 seconds.
	TTL time.Duration
}

// Mint implements [Minter].
func (j JWT) Mint(_ context.Context, grant string, use Use) (string, error) {
	return j.mintWithClaims(grant, use, nil)
}

func (j JWT) mintWithClaims(grant string, use Use, bound map[string]string) (string, error) {
	method, key, err := j.signer()
	if err != nil {
		return "", err
	}
	now := time.Now()
	claims := jwt.MapClaims{
		"sub":        use.Caller,
		"grant":      grant,
		"request_id": use.RequestID,
		"jti":        rand.Text(),
		"iss":        cmp.Or(j.Issuer, "plimsoll"),
		"iat":        now.Unix(),
		"exp":        now.Add(cmp.Or(j.TTL, use.Timeout+clockSkew)).Unix(),
	}
	if j.Audience != "" {
		claims["aud"] = j.Audience
	}
	for name, value := range bound {
		claims[name] = value
	}
	token := jwt.NewWithClaims(method, claims)
	if j.KeyID != "" {
		token.Header["kid"] = j.KeyID
	}
	return token.SignedString(key)
}

func (j JWT) verify() error {
	_, _, err := j.signer()
	return atField(err, "jwt", "key")
}

// signer reads the key, and chooses the algorithm by the key's type.
func (j JWT) signer() (jwt.SigningMethod, any, error) {
	text, err := j.Key.read()
	if err != nil {
		return nil, nil, err
	}
	data := []byte(text)
	if !strings.Contains(text, "-----BEGIN") {
		if len(data) < 32 {
			return nil, nil, errors.New("a key for HS256 needs at least 32 bytes")
		}
		return jwt.SigningMethodHS256, data, nil
	}
	if key, err := jwt.ParseEdPrivateKeyFromPEM(data); err == nil {
		return jwt.SigningMethodEdDSA, key, nil
	}
	if key, err := jwt.ParseECPrivateKeyFromPEM(data); err == nil && key.Curve == elliptic.P256() {
		return jwt.SigningMethodES256, key, nil
	}
	if key, err := jwt.ParseRSAPrivateKeyFromPEM(data); err == nil {
		return jwt.SigningMethodRS256, key, nil
	}
	return nil, nil, errors.New("the PEM is not an unencrypted Ed25519, P-256 or RSA private key")
}
