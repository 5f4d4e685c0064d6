package server

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Report says what became of one request to run something. [Config.OnRun] gets it.
type Report struct {
	Caller, RequestID string
	// User is the end user of the request's session, if it has one. A caller can name any number of
	// users, so this must not become a metric's label.
	User string
	// Kind is a cell's language, "project", "trial", "resume", "rewind", "files", or "unknown" for a request that is none of those.
	Kind string
	// Outcome is the name of the result's outcome. With no result it is "refused" if nothing ran, and
	// otherwise "failed".
	Outcome string
	// Reason is empty unless the request was refused.
	Reason sandbox.Reason
	// Took is the time since the request arrived, and so includes every wait.
	Took time.Duration
	// Result is nil if there is none. It must not be changed.
	Result *sandbox.Result
}

func kindOf(req *sandbox.Request) string {
	switch {
	case req.Trial != nil:
		return "trial"
	case req.Resume != nil:
		return "resume"
	case req.Rewind != nil:
		return "rewind"
	case req.Project != nil:
		return "project"
	case req.FilesOnly:
		return "files"
	case req.Language >= sandbox.LanguageJavaScript && req.Language <= sandbox.LanguagePython:
		return req.Language.String()
	}
	return "unknown"
}

// report calls OnRun and writes the audit line. Apart from the request ID and the user, the line has no text that the
// code or a refused request could choose.
func (s *Server) report(ctx context.Context, c *call, req *sandbox.Request, sessionID string, res *sandbox.Result, err error) {
	r := &Report{
		Caller:    c.caller.Name,
		RequestID: c.id,
		User:      c.user,
		Kind:      kindOf(req),
		Outcome:   "failed",
		Took:      time.Since(c.began),
		Result:    res,
	}
	reason, refused := sandbox.NotDispatchedReason(err)
	r.Reason = reason
	if refused {
		r.Outcome = "refused"
	} else if res != nil {
		r.Outcome = res.Outcome.String()
	}
	if s.config.OnRun != nil {
		s.config.OnRun(ctx, r)
	}
	if !s.config.Logger.Enabled(ctx, slog.LevelInfo) {
		return
	}
	line := make([]slog.Attr, 0, 13)
	line = append(line,
		slog.String("caller", r.Caller),
		slog.String("request", r.RequestID),
		slog.String("kind", r.Kind),
		slog.String("outcome", r.Outcome),
		slog.Int64("took_us", r.Took.Microseconds()),
	)
	if r.User != "" {
		line = append(line, slog.String("user", r.User))
	}
	if refused {
		line = append(line, slog.String("reason", string(r.Reason)))
	}
	if sessionID != "" {
		line = append(line,
			slog.String("session_sha256", record.Hash([]byte(sessionID))),
			slog.Bool("page", c.sessionToken != nil),
		)
	}
	if res != nil {
		line = append(line,
			slog.String("isolation", res.Isolation.String()),
			slog.String("grants", strings.Join(req.Grants, ",")),
			slog.Int64("calls", res.CallsTotal),
			slog.String("record", res.Record.SHA256),
		)
	}
	s.config.Logger.LogAttrs(ctx, slog.LevelInfo, "run", line...)
}
