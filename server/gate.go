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

// call is what the headers said.
type call struct {
	id, token string
	caller    Caller
	// pass is nil unless token is a session's.
	pass   *pass
	detach bool
	began  time.Time
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// gate does all that comes before decoding, in order: name the call, authenticate,
// and only then read the body.
func (s *Server) gate(next http.Handler) http.Handler {
	errorWriter := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		badOrigin := s.origins.admit(w, r)
		if r.Method == http.MethodOptions && badOrigin == nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		c := &call{began: time.Now(), id: r.Header.Get(protoconv.HeaderRequestID), detach: r.Header.Get(protoconv.HeaderDetach) == "true"}
		err := cmp.Or(badOrigin, s.identify(r.Context(), c, r.Header))
		w.Header().Set(protoconv.HeaderRequestID, c.id)
		if err == nil && c.pass != nil {
			var leave func()
			if leave, err = s.passes.enter(c.pass, r.URL.Path); err == nil {
				defer leave()
			}
		}
		load := s.loadOf(c.caller.Name)
		load.requests.Add(1)
		defer load.requests.Add(-1)
		// What sheds load must get through.
		if err == nil && r.URL.Path != rpc.SandboxServiceInterruptProcedure && r.URL.Path != rpc.SandboxServiceCloseSessionProcedure {
			err = s.checkLoad(load)
		}
		var release func()
		if err == nil {
			release, err = s.bodies.buffer(w, r, c.caller.Name)
		}
		w = patient{w, load}
		if err != nil {
			if c.caller.Name != "" && (r.URL.Path == rpc.SandboxServiceRunProcedure || r.URL.Path == rpc.SandboxServiceRunStreamProcedure) {
				s.report(r.Context(), c, &sandbox.Request{}, "", nil, err)
			}
			_ = errorWriter.Write(w, r, protoconv.EncodeError(err, c.id)) // The client has gone.
			return
		}
		defer release()
		ctx := context.WithValue(r.Context(), callKey{}, c)
		ctx = check.WithOperatorFloor(ctx, s.floor(c))
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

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
	if header.Get("Origin") != "" && !strings.HasPrefix(c.token, passPrefix) {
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

func (s *Server) authenticate(ctx context.Context, c *call) (caller Caller, err error) {
	unknown := errNoToken
	switch err = ErrUnknownToken; {
	case strings.HasPrefix(c.token, passPrefix):
		caller, err = s.redeem(ctx, c)
		unknown = errPassEnded
	case c.token != "":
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

// recheck is for a request that may have waited: its token can have ended meanwhile.
func (s *Server) recheck(ctx context.Context, c *call) (err error) {
	const noWait = 50 * time.Millisecond
	if time.Since(c.began) > noWait {
		_, err = s.authenticate(ctx, c)
	}
	if err == nil && c.pass != nil {
		_, err = c.pass.session(ctx, s.sessions, c.pass.Session)
	}
	return err
}

var (
	errNoToken  = sandbox.Refuse(sandbox.ReasonPermission, `%w: send "Authorization: Bearer <token>"`, ErrUnknownToken)
	errFromPage = sandbox.Refuse(sandbox.ReasonPermission, "a page needs a session token from MintSessionToken: a caller's own token must never reach one")
)
