package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"connectrpc.com/connect"

	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/internal/wire"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// call is what the headers said.
type call struct {
	id     string
	caller Caller
	detach bool
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

// gate does all that comes before decoding, in order: name the call, authenticate,
// and only then read the body.
func (s *Server) gate(next http.Handler) http.Handler {
	errorWriter := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{id: r.Header.Get(wire.HeaderRequestID), detach: r.Header.Get(wire.HeaderDetach) == "true"}
		err := s.identify(r.Context(), c, r.Header)
		w.Header().Set(wire.HeaderRequestID, c.id)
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
			_ = errorWriter.Write(w, r, wire.EncodeError(err, c.id)) // The client has gone.
			return
		}
		defer release()
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callKey{}, c)))
	})
}

func (s *Server) identify(ctx context.Context, c *call, header http.Header) error {
	var badID error
	if c.id != "" {
		badID = dispatch.CheckID(c.id)
	}
	if c.id == "" || badID != nil {
		c.id = dispatch.NewID()
	}
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	err := ErrUnknownToken
	var caller Caller
	if strings.EqualFold(scheme, "Bearer") && token != "" {
		caller, err = s.config.Callers.Authenticate(ctx, token)
	}
	if errors.Is(err, ErrUnknownToken) {
		return sandbox.Refuse(sandbox.ReasonPermission, `%w: send "Authorization: Bearer <token>"`, ErrUnknownToken)
	}
	if err != nil {
		s.config.Logger.ErrorContext(ctx, "a token could not be checked", "error", err)
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the token could not be checked")
	}
	c.caller = caller
	var closed error
	if s.closing.Err() != nil {
		closed = sandbox.Refuse(sandbox.ReasonEnvironment, "the daemon is shutting down")
	}
	return cmp.Or(badID, closed)
}
