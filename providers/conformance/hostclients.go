package conformance

import (
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checks the `host` client that guest code uses to call an API, in each language. The answers
// come from a [fakeHost].

// These are the messages that the JavaScript and Python clients must both send for the same call. Each is
// written as both languages print a string.
const (
	echoedGet  = `'{"method":"GET","path":"/echo/a%20%C3%A9%23/../%2F%25?x=1&q=a%26b&q=2&t=true"}\n'`
	echoedPost = `'{"grant":"crm","method":"POST","path":"/echo","headers":{"content-type":"application/json"}}\n{"a":[1]}'`
)

func javaScriptClient(s *subject) {
	s.withHost().expect(sandbox.LanguageJavaScript,
		"class Response {}; await host.post('/json', { a: 'é' })", "{ a: 'é' }",
		"(await host.get('/echo/a é#/../%2F%?x=1', { query: { q: ['a&b', 2], no: undefined, t: true } })) === "+echoedGet, "true",
		`[await host.get('/echo/', { query: { '"': '\\' } }), await host.get('/echo/\\')].map((head) => JSON.parse(head).path)`, `[ '/echo/?%22=%5C', '/echo/\\' ]`,
		"(await host.use('crm').post('/echo', { a: [1] })) === "+echoedPost, "true",
		"(await host.put('/echo', new URLSearchParams({ a: 'b c' }))).slice(-20)", `'-urlencoded"}}\na=b+c'`,
		"[await host.patch('/bytes', Buffer.from([255, 0])), await host.delete('/bytes', { body: 'é' })].join(' ')", "'255,0 195,169'",
		"await host.get('/empty')", "null",
		"await host.delete('/echo', { params: { a: 1 } }).catch((e) => e.name)", "'TypeError'",
		"(await host.get('/large')).length", "33554432",
		"await host.get('/missing').catch((e) => [e instanceof HostError, e.status, e.body.why, `${e}`].join())", `'true,404,gone,HostError: GET /missing gave 404: {"why":"gone"}'`,
		"await host.get('/other').catch((e) => [e.code, e.status, e.message].join())", "'route,0,GET /other: no such route'",
		"const { ok, links } = await host.request('get', '/missing'); [ok, links.next, links.last, links.prev].join(' ')", "'false /a?p=2,3 /a?p=2,3 /b'",
		"const r = await fetch('/missing'); [r.status, r.ok, r.headers.get('Content-Type'), (await r.json()).why, `${Response}`].join()", "'404,false,application/json,gone,class Response {}'",
		"await (await fetch('/empty')).text()", "''",
		"await fetch('https://example.test/a').catch((e) => e.message.includes('no network'))", "true",
		"await fetch('/hang', { signal: AbortSignal.timeout(20) }).catch((e) => e.name)", "'TimeoutError'",
		"await host.post('/echo', 'x'.repeat(8 << 20)).catch((e) => e.name)", "'RangeError'",
		"(await Promise.all(Array.from({ length: 16 }, (_, i) => host.get(`/together/${i}`)))).every((path, i) => path === `/together/${i}`)", "true",
		"(await Promise.all(Array.from({ length: 1100 }, (_, i) => host.post('/json', i)))).every((n, i) => n === i)", "true",
		"var unawaited; host.post('/json', 7).then((n) => { unawaited = n }); 0", "0",
		"const host = 'mine'; [host, unawaited, (await fetch('/echo')).ok]", "[ 'mine', 7, true ]",
	)
	s.wantValue(s.fresh(js("const JSON = 0, Map = 0; await host.get('/a').catch((e) => e.code)")), "'route'")
}

// javaScriptCallsEnd checks that API calls end with their cell, and that their callbacks do not run in a
// later one.
func javaScriptCallsEnd(s *subject) {
	h := s.withHost()
	h.expect(sandbox.LanguageJavaScript, "var seen = 0; const see = () => seen++", "")
	h.interrupt(sandbox.LanguageJavaScript, "await host.get('/hang').finally(see)")
	h.interrupt(sandbox.LanguageJavaScript, "host.get('/large'); host.get('/hang').finally(see); await new Promise(setImmediate); for (;;);")
	failed := h.exec(h.Context(), js("host.get('/hang').finally(see); await host.get('/missing')"), time.Minute)
	want(s, "the error", failed.Error.Name, "HostError")
	h.expect(sandbox.LanguageJavaScript, "await host.get('/empty'); seen", "0")
}

func pythonClient(s *subject) {
	if !slices.Contains(s.desc.Languages, sandbox.LanguagePython) {
		s.Skip("the provider has no Python")
	}
	h := s.withHost()
	h.expect(sandbox.LanguagePython,
		"host.post('/json', {'a': 'é'})", "{'a': 'é'}",
		"host.get('/echo/a é#/../%2F%?x=1', query={'q': ['a&b', 2], 'no': None, 't': True})", echoedGet,
		"host.use('crm').post('/echo', {'a': [1]})", echoedPost,
		`host.patch('/bytes', b'\xff\0'), host.delete('/bytes', body='é'), host.get('/empty')`, `(b'\xff\x00', b'\xc3\xa9', None)`,
		"len(host.get('/large'))", "33554432",
		"def failure(call, *args):\n  try: call(*args)\n  except HostError as e: return e.code, e.status, e.body, str(e)", "",
		"failure(host.get, '/missing')", `('status', 404, {'why': 'gone'}, 'GET /missing gave 404: {"why":"gone"}')`,
		"failure(host.put, '/other')", "('route', 0, None, 'PUT /other: no such route')",
		"r = host.request('get', '/missing'); r.ok, r['status'], r.links.next, r['links']['prev'], r.links.first", "(False, 404, '/a?p=2,3', '/b', None)",
		"from concurrent.futures import ThreadPoolExecutor as Pool; paths = [f'/together/{i}' for i in range(16)]", "",
		"list(Pool(16).map(host.get, paths)) == paths", "True",
		"list(Pool(100).map(lambda i: host.post('/json', i), range(200))) == list(range(200))", "True",
	)
	h.interrupt(sandbox.LanguagePython, "try: host.get('/hang')\nexcept HostError: paths = None")
	h.interrupt(sandbox.LanguagePython, "with Pool(4) as pool: list(pool.map(host.get, ['/hang'] * 4))")
	h.expect(sandbox.LanguagePython, "host.post('/json', len(paths))", "16")
}

func projectClients(s *subject) {
	if !s.desc.Projects {
		s.Skip("the provider runs no projects")
	}
	h := s.withHost()
	done := h.exec(h.Context(), sandbox.Request{Project: &sandbox.Project{Artifacts: []string{"out"}, Steps: []string{
		`node --input-type=module -e 'console.log(await host.post("/json", "a"), (await fetch("/missing")).status)' >out 2>&1`,
		`python3 -c 'print(host.post("/json", "b"))' >>out 2>&1`,
	}}}, time.Minute)
	want(s, "outcome", done.Outcome, sandbox.OutcomeOK)
	want(s, "output", string(done.Artifacts[0].Content), "a 404\nb\n")
}
