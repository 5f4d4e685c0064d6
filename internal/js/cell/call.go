package cell

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Cell is [Preparer.Prepare] with its errors sorted as a provider needs them. If the call ends here,
// with a syntax error, a timeout or an interrupt, then failed has a non-zero Outcome. Any error is a
// refusal.
func (p *Preparer) Cell(ctx context.Context, deadline time.Time, req *sandbox.Request, filename string) (script string, failed sandbox.Execution, _ error) {
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	script, err := p.Prepare(limited, req.Code, req.Language == sandbox.LanguageTypeScript)
	syntax, isSyntax := errors.AsType[*SyntaxError](err)
	switch {
	case err == nil:
	case isSyntax:
		failed.Outcome = sandbox.OutcomeError
		failed.Error = &sandbox.GuestError{Name: "SyntaxError", Message: syntax.Message, Stack: syntax.Stack(filename)}
	case ctx.Err() != nil:
		failed.Outcome = sandbox.OutcomeInterrupted
	case limited.Err() != nil:
		failed.Outcome = sandbox.OutcomeTimeout
	default:
		return "", failed, &sandbox.Refusal{Reason: sandbox.ReasonEnvironment, Err: err}
	}
	return script, failed, nil
}
