package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file is what happens to a request before Connect decodes it.

// A call is what the server knows of a request from its headers.
type call struct {
	// id is the request ID: the client's own, or else a random one.
	id string
	// token is the bearer token, which is a caller's or a session token.
	token  string
	caller Caller
	// sessionToken is what token holds, if it is a session token. Otherwise it is nil.
	sessionToken *sessionToken
	// detach means that a session's call goes on if the client hangs up.
	detach bool
	began  time.Time
}

type callKey struct{}

// callOf returns the call that [Server.middleware] put in a handler's context.
func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// middleware checks the origin, authenticates the caller and checks its load, and only then reads the
// body. So neither a stranger nor a caller with too much in flight can make the daemon buffer a request.
func (s *Server) middleware(next http.Handler) http.Handler {
	errorWriter := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		badOrigin := s.origins.allow(w, r)
		if r.Method == http.MethodOptions && badOrigin == nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		c := &call{
			began:  time.Now(),
			id:     r.Header.Get(protoconv.HeaderRequestID),
			detach: r.Header.Get(protoconv.HeaderDetach) == "true",
		}
		err := cmp.Or(badOrigin, s.identify(r.Context(), c, r.Header))
		w.Header().Set(protoconv.HeaderRequestID, c.id)
		if err == nil && c.sessionToken != nil {
			var leave func()
			leave, err = s.sessionTokens.enter(c.sessionToken, r.URL.Path)
			if err == nil {
				defer leave()
			}
		}
		load := s.loadOf(c.caller.Name)
		load.requests.Add(1)
		defer load.requests.Add(-1)
		// Interrupting and closing are how a caller lowers its load, so they are never refused for it.
		if err == nil && !lowersLoad(r.URL.Path) {
			err = s.checkLoad(load)
		}
		var release func()
		if err == nil {
			release, err = s.bodies.buffer(w, r, c.caller.Name)
		}
		w = deadlineWriter{w, load}
		if err != nil {
			if c.caller.Name != "" && runsCode(r.URL.Path) {
				s.report(r.Context(), c, &sandbox.Request{}, "", nil, err)
			}
			_ = errorWriter.Write(w, r, protoconv.EncodeError(err, c.id)) // This fails only if the client has gone.
			return
		}
		defer release()
		ctx := context.WithValue(r.Context(), callKey{}, c)
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func lowersLoad(procedure string) bool {
	return procedure == rpc.SandboxServiceInterruptProcedure || procedure == rpc.SandboxServiceCloseSessionProcedure
}

func runsCode(procedure string) bool {
	return procedure == rpc.SandboxServiceRunProcedure || procedure == rpc.SandboxServiceRunStreamProcedure
}

// identify fills in the call's request ID, token and caller. The call has a usable request ID even after
// an error, since the refusal must carry one.
func (s *Server) identify(ctx context.Context, c *call, header http.Header) error {
	var badID error
	if c.id != "" {
		badID = check.ID(c.id)
	}
	if c.id == "" || badID != nil {
		c.id = check.NewID()
	}
	if scheme, token, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		c.token = strings.TrimSpace(token)
	}
	if header.Get("Origin") != "" && !strings.HasPrefix(c.token, sessionTokenPrefix) {
		return errFromPage
	}
	caller, err := s.authenticate(ctx, c)
	if err != nil {
		return err
	}
	c.caller = caller
	var closed error
	if s.closing.Err() != nil {
		closed = sandbox.Refuse(sandbox.ReasonEnvironment, "the daemon is shutting down")
	}
	return cmp.Or(badID, closed)
}

// authenticate finds the caller of the call's token, of either kind. Any error is a refusal.
func (s *Server) authenticate(ctx context.Context, c *call) (caller Caller, err error) {
	unknown := errNoToken
	switch {
	case c.token == "":
		err = ErrUnknownToken
	case strings.HasPrefix(c.token, sessionTokenPrefix):
		caller, err = s.authenticateSessionToken(ctx, c)
		unknown = errSessionTokenEnded
	default:
		caller, err = s.config.Callers.Authenticate(ctx, c.token)
	}
	if errors.Is(err, ErrUnknownToken) {
		return caller, unknown
	}
	if err != nil {
		s.config.Logger.ErrorContext(ctx, "a token could not be checked", "error", err)
		return caller, sandbox.Refuse(sandbox.ReasonEnvironment, "the token could not be checked")
	}
	return caller, nil
}

// reauthenticate is for a request that may have waited, since its token can have been revoked meanwhile.
// For a session token it also checks the expiry, and that the session's grants are unchanged.
func (s *Server) reauthenticate(ctx context.Context, c *call) (err error) {
	// A request younger than noWait has only just been authenticated.
	const noWait = 50 * time.Millisecond
	if time.Since(c.began) > noWait {
		_, err = s.authenticate(ctx, c)
	}
	if err == nil && c.sessionToken != nil {
		_, err = c.sessionToken.session(ctx, s.sessions, c.sessionToken.Session)
	}
	return err
}

var (
	errNoToken  = sandbox.Refuse(sandbox.ReasonPermission, `%w: send "Authorization: Bearer <token>"`, ErrUnknownToken)
	errFromPage = sandbox.Refuse(sandbox.ReasonPermission, "a page needs a session token from MintSessionToken: a caller's own token must never reach one")
)
