// Package sandbox is the vocabulary of plimsoll: requests, results, isolation
// tiers, refusals, and the interfaces that a provider implements.
//
// A call ends in one of three ways. A [Result] means that the code was given to a
// sandbox, whether or not it succeeded. An error for which [NotDispatchedReason]
// reports true means that nothing ran. After any other error the code may have run.
package sandbox

import "context"

// A Runner makes calls: in fresh sandboxes or in a session, in this process or
// through a daemon.
type Runner interface {
	// Run makes one call. Cancelling ctx interrupts the code. Code that fails gives a Result and no error.
	Run(ctx context.Context, req Request) (Result, error)
}

// Sandbox adds a shorthand for each language to a [Runner].
type Sandbox struct {
	Runner
}

// RunJavaScript runs req.Code as JavaScript.
func (s Sandbox) RunJavaScript(ctx context.Context, req Request) (Result, error) {
	req.Language = LanguageJavaScript
	return s.Run(ctx, req)
}

// RunTypeScript runs req.Code as TypeScript. Types are removed, not checked.
func (s Sandbox) RunTypeScript(ctx context.Context, req Request) (Result, error) {
	req.Language = LanguageTypeScript
	return s.Run(ctx, req)
}

// RunPython runs req.Code as Python.
func (s Sandbox) RunPython(ctx context.Context, req Request) (Result, error) {
	req.Language = LanguagePython
	return s.Run(ctx, req)
}
