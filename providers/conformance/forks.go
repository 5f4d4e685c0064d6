package conformance

func forks(s *subject) {
	const read = "require('fs').readFileSync('a/note', 'utf8')"
	parent := s.open()
	last := parent.run(js("var n = 1; require('fs').mkdirSync('a'); require('fs').writeFileSync('a/note', 'old')"))
	child := parent.fork()
	want(s, "the record that it came from", child.chain.Origin.SHA256, last.Record.SHA256)

	// A fork always has its parent's files. It has the variables too only if the provider takes snapshots.
	copiesVariables := s.desc.Snapshots
	res := child.run(js("typeof n + " + read))
	if copiesVariables {
		s.wantValue(res, "'numberold'")
	} else {
		s.wantValue(res, "'undefinedold'")
	}
	want(s, "a fresh interpreter", res.State.FreshInterpreter, !copiesVariables)

	const random = "[Math.random(), crypto.randomUUID()].join()"
	// The parent uses its generator first, so that there is a state which the forks could wrongly share.
	parent.run(js("Math.random()"))
	a, b := parent.fork(), parent.fork()
	want(s, "two copies draw the same number", a.run(js(random)).Value[:12] == b.run(js(random)).Value[:12], false)

	child.run(js("var n = 2; require('fs').writeFileSync('a/note', 'new')"))
	s.wantValue(parent.run(js("n + "+read)), "'1old'")
	parent.close()
	s.wantValue(child.run(js("n + "+read)), "'2new'")
}
