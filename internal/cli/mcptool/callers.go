package mcptool

import (
	"context"
	"crypto/sha256"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/reload"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// floorKey is where [auth.TokenInfo.Extra] holds the caller's floor.
const floorKey = "floor"

// A caller is whom an HTTP request's token belongs to.
type caller struct {
	name  string
	floor sandbox.Isolation
}

// callerOf returns the caller that [tokenVerifier] found for a request. Over stdio there is no token, and the
// caller is zero.
func callerOf(req mcp.Request) caller {
	extra := req.GetExtra()
	if extra == nil || extra.TokenInfo == nil {
		return caller{}
	}
	return caller{
		name:  extra.TokenInfo.UserID,
		floor: extra.TokenInfo.Extra[floorKey].(sandbox.Isolation),
	}
}

// tokenVerifier accepts the tokens of a callers file. It gives the caller's name as the UserID, which
// the SDK uses to keep one caller out of another's MCP sessions.
func tokenVerifier(callers *reload.Callers) auth.TokenVerifier {
	return func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		found, ok := callers.Lookup(sha256.Sum256([]byte(token)))
		if !ok {
			return nil, auth.ErrInvalidToken
		}
		return &auth.TokenInfo{UserID: found.Name, Extra: map[string]any{floorKey: found.MinimumIsolation}}, nil
	}
}
