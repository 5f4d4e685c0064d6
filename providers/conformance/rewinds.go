package conformance

import (
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checks that a rewind is exact, or says that it is not.

func rewindTo(sequence uint64) sandbox.Request {
	return sandbox.Request{Rewind: &sandbox.Rewind{ToSequence: sequence}}
}

func rewindFilesTo(sequence uint64) sandbox.Request {
	return sandbox.Request{Rewind: &sandbox.Rewind{ToSequence: sequence, AllowFilesOnly: true}}
}

// wantCause checks that req is refused with a cause.
func (c *verifiedSession) wantCause(req sandbox.Request, cause error) {
	c.Helper()
	c.session = must(c.source.find(c.Context(), c.session))
	_, err := c.session.Run(c.Context(), req)
	if _, refused := sandbox.NotDispatchedReason(err); !refused || !errors.Is(err, cause) {
		c.Errorf("got %v, want a refusal for %q", err, cause)
	}
}

func rewinds(s *subject) {
	const look = "[globalThis.n, ...require('fs').readdirSync('.').map((name) => require('fs').readFileSync(name))].join()"
	c := s.open()
	c.run(js("globalThis.n = 1; require('fs').writeFileSync('a', 'old')"))
	c.run(js("n = 2; require('fs').writeFileSync('a', 'new'); require('fs').writeFileSync('b', 'more')"))
	c.wantCause(rewindTo(3), sandbox.ErrStateNotFound)

	// Only snapshots have JavaScript's variables.
	exact := s.desc.Snapshots
	if !exact {
		c.wantCause(rewindTo(1), sandbox.ErrNotExact)
	}
	res := c.run(rewindFilesTo(1))
	want(s, "the state", res.State, sandbox.State{FreshInterpreter: !exact, StateKept: exact, FilesPersist: true})
	want(s, "the files that it changed", len(res.Files) == 2 && res.Files[0].Size == 3 && res.Files[1].Removed, true)
	res = c.run(js(look))
	want(s, "a fresh interpreter", res.State.FreshInterpreter, !exact)
	s.wantValue(res, map[bool]string{true: "'1,old'", false: "',old'"}[exact])

	// No history is erased, so a rewind can itself be undone.
	c.run(rewindFilesTo(2))
	s.wantValue(c.run(js(look)), map[bool]string{true: "'2,new,more'", false: "',new,more'"}[exact])

	// A session begins with no variables, so going back there is exact on any provider.
	want(s, "the state at the start", c.run(rewindTo(0)).State, sandbox.State{FreshInterpreter: true, StateKept: true, FilesPersist: true})
	s.wantValue(c.run(js(look)), "''")
}

func rewindsPastTools(s *subject) {
	if !s.desc.Pauses {
		s.Skip("the provider cannot pause a cell")
	}
	c := s.open()
	const code = "await Promise.allSettled([tools.echo(1), tools.echo(2)]); await tools.echo(3)"
	paused := c.run(pausable(sandbox.LanguageJavaScript, code))
	s.wantPending(paused, "1 echo 1", "2 echo 2")
	s.wantPending(c.run(answering(sandbox.Answer{ID: "1", Output: "1"}, sandbox.Answer{ID: "2", Denied: true})), "3 echo 3")
	c.wantCause(rewindFilesTo(1), sandbox.ErrStateNotFound)
	c.wantCause(rewindFilesTo(2), sandbox.ErrStateNotFound)

	res := c.run(rewindTo(0))
	want(s, "what is not undone", fmt.Sprint(res.LastingTotal, res.Lasting), "2 [{1 <nil> echo 1 true} {2 <nil> echo 3 false}]")
	c.wantCause(answering(sandbox.Answer{ID: "3", Output: "3"}), sandbox.ErrPauseNotFound)
	s.wantValue(c.run(js("6 * 7")), "42")
}
