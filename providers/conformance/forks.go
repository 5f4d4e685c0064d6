package conformance

import "github.com/plimsoll-sandbox/plimsoll/record"

func forks(s *subject) {
	const read = "require('fs').readFileSync('a/note', 'utf8')"
	parent := s.open()
	last := parent.run(js("var n = 1; require('fs').mkdirSync('a'); require('fs').writeFileSync('a/note', 'old')"))
	forked := must(parent.session.Fork(s.Context(), ""))
	origin := forked.Info().Origin
	want(s, "the record that it came from", origin.SHA256, last.Record.SHA256)
	child := s.converse(forked)
	child.chain = record.Chain{SessionSHA256: child.chain.SessionSHA256, Origin: origin}

	whole := s.provider.Describe().Snapshots
	res := child.run(js("typeof n + " + read))
	s.wantValue(res, map[bool]string{true: "'numberold'", false: "'undefinedold'"}[whole])
	want(s, "a fresh interpreter", res.State.FreshInterpreter, !whole)

	const random = "[Math.random(), crypto.randomUUID()].join()"
	parent.run(js("Math.random()"))
	a, b := s.converse(must(parent.session.Fork(s.Context(), ""))), s.converse(must(parent.session.Fork(s.Context(), "")))
	want(s, "two copies draw the same number", a.run(js(random)).Value[:12] == b.run(js(random)).Value[:12], false)

	child.run(js("var n = 2; require('fs').writeFileSync('a/note', 'new')"))
	s.wantValue(parent.run(js("n + "+read)), "'1old'")
	parent.close()
	s.wantValue(child.run(js("n + "+read)), "'2new'")
}
