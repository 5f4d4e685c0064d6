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
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

const (
	passPrefix      = "plms_"
	defaultPassLife = 15 * time.Minute
	maxPassLife     = 8 * time.Hour
	// maxPassRequests keeps one page from using up what its caller's other users share.
	maxPassRequests = 16
)

// A pass is what a session token holds. It is encrypted, so no table of tokens is needed, and a
// page learns nothing of its caller's token.
type pass struct {
	Caller string
	// Parent is the hash of the token that minted it. The pass ends when that one does.
	Parent  [sha256.Size]byte
	Session string
	// Grants were the session's. Widening them ends the pass.
	Grants  []string
	Expires int64 // Unix microseconds.
}

var passProcedures = []string{
	rpc.SandboxServiceDescribeProcedure, rpc.SandboxServiceRunProcedure, rpc.SandboxServiceRunStreamProcedure,
	rpc.SandboxServiceInterruptProcedure, rpc.SandboxServiceGetSessionProcedure, rpc.SandboxServiceGetCallProcedure,
	rpc.SandboxServiceListRecordsProcedure, rpc.SandboxServiceListFilesProcedure, rpc.SandboxServiceReadFileProcedure,
}

var (
	errPassScope = sandbox.Refuse(sandbox.ReasonPermission, "a session token can only describe, run cells, and use files and records, in its own session")
	errPassEnded = sandbox.Refuse(sandbox.ReasonPermission, "%w: this session token has expired or been ended, so ask for another", ErrUnknownToken)
)

// passes seals and opens them, under a key that all daemons on one store share.
type passes struct {
	store sessions.Store
	aead  atomic.Pointer[cipher.AEAD]

	mu   sync.Mutex
	open map[string]int
}

func (p *passes) cipher(ctx context.Context) (_ cipher.AEAD, err error) {
	if aead := p.aead.Load(); aead != nil {
		return *aead, nil
	}
	key := make([]byte, 32)
	if rand.Read(key); p.store != nil {
		key, err = p.store.Secret(ctx, "session tokens", key)
	}
	var block cipher.Block
	if err == nil {
		block, err = aes.NewCipher(key)
	}
	if err != nil {
		return nil, sandbox.Refuse(sandbox.ReasonEnvironment, "the key of session tokens: %w", err)
	}
	aead, _ := cipher.NewGCMWithRandomNonce(block) // It fails only for a block that is not AES.
	p.aead.CompareAndSwap(nil, &aead)
	return *p.aead.Load(), nil
}

func (s service) MintSessionToken(ctx context.Context, msg *pb.MintSessionTokenRequest) (*pb.MintSessionTokenResponse, error) {
	return inSession(ctx, s, msg, func(session *sessions.Session) (*pb.MintSessionTokenResponse, error) {
		c, life := callOf(ctx), cmp.Or(time.Duration(msg.GetLifetimeMs())*time.Millisecond, defaultPassLife)
		if life > maxPassLife {
			return nil, sandbox.Refuse(sandbox.ReasonRequest, "a session token lasts for at most %s", maxPassLife)
		}
		if _, ok := s.config.Callers.(HashAuthenticator); !ok {
			return nil, sandbox.Refuse(sandbox.ReasonUnsupported, "this server's Authenticator is no HashAuthenticator, so it could not end a session token")
		}
		aead, err := s.passes.cipher(ctx)
		if err != nil {
			return nil, err
		}
		p := pass{c.caller.Name, sha256.Sum256([]byte(c.token)), session.ID(), session.Info().Grants, time.Now().Add(life).UnixMicro()}
		plain, _ := json.Marshal(p) // It has only strings and numbers.
		token := passPrefix + base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, nil))
		return &pb.MintSessionTokenResponse{RequestId: c.id, Token: token, ExpiresUs: p.Expires}, nil
	})
}

// redeem is Authenticate for a session token.
func (s *Server) redeem(ctx context.Context, c *call) (Caller, error) {
	callers, ok := s.config.Callers.(HashAuthenticator)
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(strings.TrimPrefix(c.token, passPrefix))
	if err != nil || !ok || s.sessions == nil {
		return Caller{}, ErrUnknownToken
	}
	aead, err := s.passes.cipher(ctx)
	if err != nil {
		return Caller{}, err
	}
	if plain, err := aead.Open(nil, nil, sealed, nil); err != nil || json.Unmarshal(plain, &c.pass) != nil {
		return Caller{}, ErrUnknownToken
	}
	caller, err := callers.AuthenticateHash(ctx, c.pass.Parent)
	if err == nil && caller.Name != c.pass.Caller {
		err = ErrUnknownToken
	}
	return caller, err
}

// enter checks what can be known of a pass before the request is read.
func (p *passes) enter(holder *pass, procedure string) (leave func(), _ error) {
	if holder.expired() {
		return nil, errPassEnded
	}
	if !slices.Contains(passProcedures, procedure) {
		return nil, errPassScope
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	most := maxPassRequests
	if procedure == rpc.SandboxServiceInterruptProcedure {
		most *= 2
	}
	if p.open[holder.Session] >= most {
		return nil, sandbox.Refuse(sandbox.ReasonCapacity, "this session's tokens already have %d requests open", most)
	}
	p.open[holder.Session]++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.open[holder.Session]--; p.open[holder.Session] == 0 {
			delete(p.open, holder.Session)
		}
	}, nil
}

func (p *pass) expired() bool { return time.Now().UnixMicro() >= p.Expires }

// session finds the one session that the pass is still good for.
func (p *pass) session(ctx context.Context, manager *sessions.Manager, id string) (*sessions.Session, error) {
	if id != p.Session {
		return nil, errPassScope
	}
	session, err := manager.Get(ctx, p.Caller, id)
	if err == nil && (p.expired() || !slices.Equal(session.Info().Grants, p.Grants)) {
		return nil, errPassEnded
	}
	return session, err
}
