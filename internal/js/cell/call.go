package cell

import (
	"context"
	"errors"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Cell is [Preparer.Prepare] for a provider. If the call ends here, failed has an
// outcome. An error is a refusal.
func (p *Preparer) Cell(ctx context.Context, deadline time.Time, req *sandbox.Request, filename string) (script string, failed sandbox.Execution, _ error) {
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	script, err := p.Prepare(limited, req.Code, req.Language == sandbox.LanguageTypeScript)
	switch syntax, isSyntax := errors.AsType[*SyntaxError](err); {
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
