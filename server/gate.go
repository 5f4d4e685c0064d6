package server

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"connectrpc.com/connect"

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
		err := s.identify(c, r.Header)
		w.Header().Set(wire.HeaderRequestID, c.id)
		var release func()
		if err == nil {
			release, err = s.bodies.buffer(w, r, c.caller.Name)
		}
		w = patient{w}
		if err != nil {
			_ = errorWriter.Write(w, r, wire.EncodeError(err, c.id)) // The client has gone.
			return
		}
		defer release()
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callKey{}, c)))
	})
}

func (s *Server) identify(c *call, header http.Header) error {
	var badID error
	if c.id != "" {
		badID = dispatch.CheckID(c.id)
	}
	if c.id == "" || badID != nil {
		c.id = dispatch.NewID()
	}
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	known := strings.EqualFold(scheme, "Bearer") && token != ""
	if known {
		c.caller, known = s.config.Callers.Authenticate(token)
	}
	if !known {
		return sandbox.Refuse(sandbox.ReasonPermission, `%w: send "Authorization: Bearer <token>"`, wire.ErrUnauthenticated)
	}
	var closed error
	if s.closing.Err() != nil {
		closed = sandbox.Refuse(sandbox.ReasonEnvironment, "the daemon is shutting down")
	}
	return cmp.Or(badID, closed)
}
