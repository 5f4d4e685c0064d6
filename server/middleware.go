package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"connectrpc.com/connect"

	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file is what happens to a request before Connect decodes it.

// A call is what the server knows of a request.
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
	// lowersLoad is set for interrupting and closing, which are never refused for want of memory.
	lowersLoad bool
	began      time.Time
	ticket     *admit.Ticket
	body       requestBody

	// share is whom the call counts against. load is that share's, once the call is counted in it.
	share admit.Share
	load  *load
	// user is the end user of the call's session, once that is known.
	user string
}

type callKey struct{}

// callOf returns the call that [Server.middleware] put in a handler's context.
func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// middleware checks the origin and authenticates the caller, and only then reads the body, as memory
// allows. So a stranger cannot make the daemon buffer a request.
func (s *Server) middleware(next http.Handler) http.Handler {
	errorWriter := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		badOrigin := s.origins.allow(w, r)
		if r.Method == http.MethodOptions && badOrigin == nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		c := &call{
			began:      time.Now(),
			id:         r.Header.Get(protoconv.HeaderRequestID),
			detach:     r.Header.Get(protoconv.HeaderDetach) == "true",
			lowersLoad: r.URL.Path == rpc.SandboxServiceInterruptProcedure || r.URL.Path == rpc.SandboxServiceCloseSessionProcedure,
		}
		err := cmp.Or(badOrigin, s.identify(r.Context(), c, r.Header))
		w.Header().Set(protoconv.HeaderRequestID, c.id)
		c.share = admit.RequestShare(c.caller.Name, c.id)
		if c.sessionToken != nil {
			c.share = admit.PageShare(c.caller.Name, c.sessionToken.Session)
		}
		ctx := context.WithValue(r.Context(), callKey{}, c)
		ctx, c.ticket = s.memory.NewTicket(ctx, c.share)
		defer c.ticket.End()
		defer s.loads.leave(c)
		if err == nil {
			err = s.receive(ctx, c, w, r)
		}
		if err == nil {
			next.ServeHTTP(deadlineWriter{w, c}, r.WithContext(ctx))
			return
		}
		if c.caller.Name != "" && runsCode(r.URL.Path) {
			s.report(ctx, c, &sandbox.Request{}, "", nil, err)
		}
		if c.caller.Name != "" && !errors.Is(err, os.ErrDeadlineExceeded) {
			discardBody(w, r)
		}
		_ = errorWriter.Write(deadlineWriter{w, c}, r, protoconv.EncodeError(err, c.id)) // This fails only if the client has gone.
	})
}

// receive reads the body of an authenticated call, if there is room for it. Any error is a refusal.
func (s *Server) receive(ctx context.Context, c *call, w http.ResponseWriter, r *http.Request) (err error) {
	if c.sessionToken != nil {
		if err := c.sessionToken.allows(r.URL.Path); err != nil {
			return err
		}
		if err := s.loads.enter(c, c.share, maxPageRequests); err != nil {
			return err
		}
	}
	if !c.lowersLoad {
		if err := admit.Reserve(ctx, requestBytes, admit.BeforeCode); err != nil {
			return err
		}
	}
	c.body, err = s.bodies.read(ctx, w, r)
	return err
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
		closed = sandbox.Refuse(sandbox.ReasonEnvironment, "%w", sandbox.ErrShuttingDown)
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
