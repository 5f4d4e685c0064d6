package server

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// A session token lets a web page use one session, without the token of the caller that owns it.

const (
	sessionTokenPrefix      = "plms_"
	defaultSessionTokenLife = 15 * time.Minute
	maxSessionTokenLife     = 8 * time.Hour
)

// A sessionToken is the content of a session token, as JSON. It is encrypted, so the daemon needs no table
// of tokens, and a page learns nothing of its caller's token. The field names are part of the format.
type sessionToken struct {
	Caller string
	// Parent is the hash of the caller's token that minted this one. This one ends when that one does.
	Parent  [sha256.Size]byte
	Session string
	// Grants are those that the session had when the token was minted. Widening them ends the token.
	Grants  []string
	Expires int64 // Unix microseconds.
}

// sessionTokenProcedures are all that a session token may call.
var sessionTokenProcedures = []string{
	rpc.SandboxServiceDescribeProcedure,
	rpc.SandboxServiceRunProcedure,
	rpc.SandboxServiceRunStreamProcedure,
	rpc.SandboxServiceInterruptProcedure,
	rpc.SandboxServiceGetSessionProcedure,
	rpc.SandboxServiceGetCallProcedure,
	rpc.SandboxServiceListRecordsProcedure,
	rpc.SandboxServiceListFilesProcedure,
	rpc.SandboxServiceReadFileProcedure,
	rpc.SandboxServiceUploadPartProcedure,
}

var (
	errSessionTokenScope = sandbox.Refuse(sandbox.ReasonPermission, "a session token can only describe, run cells, and use files and records, in its own session")
	errSessionTokenEnded = sandbox.Refuse(sandbox.ReasonPermission, "%w: this session token has expired or been ended, so ask for another", ErrUnknownToken)
)

// sessionTokens has the key that encrypts session tokens.
type sessionTokens struct {
	// store holds the key, so that all daemons on it accept the same tokens. If it is nil, the key ends
	// with this process.
	store sessions.Store
	aead  atomic.Pointer[cipher.AEAD]
}

// cipher returns the cipher for session tokens. It loads or makes the key at its first use.
func (t *sessionTokens) cipher(ctx context.Context) (_ cipher.AEAD, err error) {
	if aead := t.aead.Load(); aead != nil {
		return *aead, nil
	}
	key := make([]byte, 32)
	rand.Read(key)
	if t.store != nil {
		key, err = t.store.Secret(ctx, "session tokens", key)
	}
	var block cipher.Block
	if err == nil {
		block, err = aes.NewCipher(key)
	}
	if err != nil {
		return nil, sandbox.Refuse(sandbox.ReasonEnvironment, "the key of session tokens: %w", err)
	}
	aead, _ := cipher.NewGCMWithRandomNonce(block) // It fails only for a block that is not AES.
	t.aead.CompareAndSwap(nil, &aead)
	return *t.aead.Load(), nil
}

func (s service) MintSessionToken(ctx context.Context, msg *pb.MintSessionTokenRequest) (*pb.MintSessionTokenResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.MintSessionTokenResponse, error) {
		c := callOf(ctx)
		life := cmp.Or(time.Duration(msg.GetLifetimeMs())*time.Millisecond, defaultSessionTokenLife)
		if life > maxSessionTokenLife {
			return nil, sandbox.Refuse(sandbox.ReasonRequest, "a session token lasts for at most %s", maxSessionTokenLife)
		}
		if _, ok := s.config.Callers.(HashAuthenticator); !ok {
			return nil, sandbox.Refuse(sandbox.ReasonUnsupported, "this server's Authenticator is no HashAuthenticator, so it could not end a session token")
		}
		aead, err := s.sessionTokens.cipher(ctx)
		if err != nil {
			return nil, err
		}
		content := sessionToken{
			Caller:  c.caller.Name,
			Parent:  sha256.Sum256([]byte(c.token)),
			Session: session.ID(),
			Grants:  session.Info().Grants,
			Expires: time.Now().Add(life).UnixMicro(),
		}
		plain, _ := json.Marshal(content) // It has only strings and numbers.
		token := sessionTokenPrefix + base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, nil))
		return &pb.MintSessionTokenResponse{RequestId: c.id, Token: token, ExpiresUs: content.Expires}, nil
	})
}

// authenticateSessionToken decrypts the call's token into c.sessionToken, and returns the caller that
// minted it, if that caller's own token is still valid.
func (s *Server) authenticateSessionToken(ctx context.Context, c *call) (Caller, error) {
	callers, ok := s.config.Callers.(HashAuthenticator)
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(strings.TrimPrefix(c.token, sessionTokenPrefix))
	if err != nil || !ok || s.sessions == nil {
		return Caller{}, ErrUnknownToken
	}
	aead, err := s.sessionTokens.cipher(ctx)
	if err != nil {
		return Caller{}, err
	}
	if plain, err := aead.Open(nil, nil, sealed, nil); err != nil || json.Unmarshal(plain, &c.sessionToken) != nil {
		return Caller{}, ErrUnknownToken
	}
	caller, err := callers.AuthenticateHash(ctx, c.sessionToken.Parent)
	if err == nil && caller.Name != c.sessionToken.Caller {
		err = ErrUnknownToken
	}
	return caller, err
}

// allows checks what can be known of a session token before the request is read.
func (t *sessionToken) allows(procedure string) error {
	if t.expired() {
		return errSessionTokenEnded
	}
	if !slices.Contains(sessionTokenProcedures, procedure) {
		return errSessionTokenScope
	}
	return nil
}

func (t *sessionToken) expired() bool { return time.Now().UnixMicro() >= t.Expires }

// session returns the session with this ID, if it is the token's own and the token is still valid for it.
func (t *sessionToken) session(ctx context.Context, manager *sessions.Manager, id string) (*sessions.Session, error) {
	if id != t.Session {
		return nil, errSessionTokenScope
	}
	session, err := manager.Get(ctx, t.Caller, id)
	if err == nil && (t.expired() || !slices.Equal(session.Info().Grants, t.Grants)) {
		return nil, errSessionTokenEnded
	}
	return session, err
}
