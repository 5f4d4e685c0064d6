package conformance

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file checks that data and files go to and from an API unchanged.

// exportRow starts with a byte order mark and is not ASCII, so that taking a piece for text would show.
const exportRow = "\ufeff42,Zoë,1.50\r\n"

func export(size int) []byte {
	return bytes.Repeat([]byte(exportRow), size/len(exportRow)+1)[:size]
}

// encodedTexts has "é" or "あ" in each character set.
var encodedTexts = map[string]string{"iso-8859-1": "\xe9", "Shift_JIS": "\x82\xa0", "utf-16le": "\xe9\x00", "iso-2022-jp": "\x1b$B$\"\x1b(B", "made-up": "é"}

// serveData is the part of the shop's API that is beneath /data.
func serveData(w http.ResponseWriter, r *http.Request) {
	kind, value := path.Split(strings.TrimPrefix(r.URL.Path, "/v1/data/"))
	size, _ := strconv.Atoi(value)
	w.Header().Set("Content-Type", "text/plain")
	switch kind {
	case "export/":
		_, _ = w.Write(export(size))
	case "leak/":
		_, _ = w.Write(append(export(size), credential...))
	case "text/":
		w.Header().Set("Content-Type", "text/plain; charset="+value)
		_, _ = io.WriteString(w, encodedTexts[value])
	case "ids/":
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"id":1234567890123456789,"ids":[-9007199254740993,9007199254740991],"text":"1234567890123456789","float":1.5e+300}`)
	default:
		echoRequest(w, r)
	}
}

// echoRequest answers with a request's query and body, or with a line for each part of an upload.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	var lines []string
	parts, err := r.MultipartReader()
	if err != nil {
		body, _ := io.ReadAll(r.Body)
		lines = append(lines, r.URL.RawQuery+string(body))
	}
	for parts != nil {
		part, err := parts.NextPart()
		if err != nil {
			break
		}
		content, _ := io.ReadAll(part)
		if len(content) > 20 {
			content = fmt.Appendf(nil, "%x", sha256.Sum256(content))
		}
		lines = append(lines, fmt.Sprintf("%s:%s:%s", part.FormName(), part.FileName(), content))
	}
	_, _ = io.WriteString(w, strings.Join(lines, " ")) //nolint:gosec // It is plain text, for a test.
}

// wantCells runs cells in one session. Its arguments alternate: a cell's code, and then what it must print.
func (s *shop) wantCells(language sandbox.Language, cells ...string) {
	s.Helper()
	session := s.session("data")
	for cell := range slices.Chunk(cells, 2) {
		res := s.cell(session, language, cell[0], "data")
		if got := strings.TrimSpace(res.Stdout.String()); got != cell[1] || res.Outcome != sandbox.OutcomeOK {
			s.Errorf("%s\ngave %s %+v\nwant %s", cell[0], got, res.Error, cell[1])
		}
	}
}

func (s *shop) checkExactData(language sandbox.Language) {
	const ids = `{"id":1234567890123456789,"ids":[-9007199254740993,9007199254740991],"text":"1234567890123456789","float":1.5e+300}`
	if language == sandbox.LanguageJavaScript {
		s.wantCells(language,
			"const got = await host.get('/data/ids/1'); console.log(await host.post('/data/echo', got))", ids,
			"console.log(typeof got.id, got.ids.map((id) => typeof id).join(), await host.post('/data/echo', null, { query: { q: got.id } }))",
			"bigint bigint,number q=1234567890123456789",
			"console.log((await (await fetch('/data/ids/1')).clone().json()).id)", "1234567890123456789n",
			"for (const name of ['iso-8859-1', 'Shift_JIS', 'utf-16le', 'iso-2022-jp', 'made-up']) process.stdout.write(await host.get(`/data/text/${name}`))", "éあéあé",
			"const jis = await fetch('/data/text/Shift_JIS'); console.log(await jis.clone().text(), (await jis.arrayBuffer()).byteLength)", "あ 2",
		)
		return
	}
	s.wantCells(language,
		"def send(body=None, **query): print(host.post('/data/echo', body, query=query))\nsend(host.get('/data/ids/1'))", ids,
		"print(*[host.get(f'/data/text/{name}') for name in ['iso-8859-1', 'Shift_JIS', 'utf-16le', 'iso-2022-jp', 'made-up']], sep='')", "éあéあé",
		"import decimal, numpy as np, pandas as pd\nsend(q=[np.True_, None, np.int64(2**62), np.float32(0.1), pd.Timestamp('2024-01-02')])",
		"q=true&q=4611686018427387904&q=0.1&q=2024-01-02T00%3A00%3A00",
		"try: send(q=pd.NaT)\nexcept ValueError as error: print(error)", `the query parameter "q" is NaT: give a value, or None to leave it out`,
		"send([np.True_, pd.NaT, pd.NA, np.nan, np.array([0.1], 'float32'), np.datetime64('2024-01-02T03:04:05', 'ns'), pd.Timedelta('90s'), {np.int64(1): decimal.Decimal('1.10')}])",
		`[true,null,null,null,[0.1],"2024-01-02T03:04:05.000000000","PT90S",{"1":1.1}]`,
		"df = pd.DataFrame({'id': [1234567890123456789], 'name': ['a'], 'n': [np.nan], 'at': pd.to_datetime([None])})\nsend(df.iloc[0])",
		`{"id":1234567890123456789,"name":"a","n":null,"at":null}`,
		"send([next(df[['id']].itertuples()), df['id'], df.groupby('name')[['id']].max()])",
		`[{"id":1234567890123456789},[1234567890123456789],[{"name":"a","id":1234567890123456789}]]`,
		"try: send(df[['id', 'n']].iloc[0])\nexcept ValueError as error: print('records' in str(error))", "True",
	)
}

func (s *shop) checkFiles(language sandbox.Language) {
	// That is more than a message can hold.
	sum := record.Hash(export(9_000_001))
	uploaded := `title::Q3 tags::1 tags::true meta::{"a":1} big:a.csv:` + sum + " small:s.txt:hello"
	if language == sandbox.LanguageJavaScript {
		s.wantCells(language,
			"const fs = require('fs'), saved = await host.get('/data/export/9000001', { saveTo: 'out/a.csv' }); console.log(saved.path, saved.size, saved.sha256)", "out/a.csv 9000001 "+sum,
			"console.log(await host.post('/data/upload', { title: 'Q3', tags: [1, true], meta: { a: 1 }, no: null }, { files: { big: '/work/out/a.csv', small: { name: 's.txt', content: 'hello' } } }))", uploaded,
			"await Promise.all([0, 16, 300000, 2e6].map((n) => host.get(`/data/export/${n}`, { saveTo: `out/${n}` }))); console.log(fs.readdirSync('out').sort().map((name) => fs.statSync(`out/${name}`).size).join())",
			"0,16,2000000,300000,9000001",
			"console.log(await host.get('/data/export/1', { saveTo: 'out' }).catch((e) => e.name), await host.post('/data/upload', {}, { files: { a: 'missing' } }).catch((e) => e.code))", "TypeError ENOENT",
			"console.log(await host.get('/data/leak/2000000', { saveTo: 'out/16' }).catch((e) => e.code), fs.statSync('out/16').size, fs.readdirSync('out').length)", "credential 16 5",
		)
		return
	}
	s.wantCells(language,
		"import os; saved = host.get('/data/export/9000001', save_to='out/a.csv'); print(saved.path, saved.size, saved.sha256)", "out/a.csv 9000001 "+sum,
		"print(host.post('/data/upload', {'title': 'Q3', 'tags': [1, True], 'meta': {'a': 1}, 'no': None}, files={'big': open('out/a.csv', 'rb'), 'small': ('s.txt', 'hello')}))", uploaded,
		"host.get('/data/export/16', save_to='out/16'); print(host.post('/data/upload', files={'a': 'out/a.csv'}))", "a:a.csv:"+sum,
		"try: host.get('/data/leak/2000000', save_to='out/16')\nexcept HostError as error: print(error.code, os.path.getsize('out/16'), sorted(os.listdir('out')))", "credential 16 ['16', 'a.csv']",
	)
	s.wantCells(sandbox.LanguageJavaScript,
		"const form = new FormData(); form.set('a', 'b'); form.set('c', new Blob(['d']), 'e.txt'); console.log(await (await fetch('/data/upload', { method: 'POST', body: form })).text())", "a::b c:e.txt:d",
	)
}

// checkExport saves a file that is far larger than any message, and measures the interpreter's memory around
// that. The broker's own tests measure the daemon's.
func (s *shop) checkExport() {
	const size = 100_000_000
	language := sandbox.LanguageJavaScript
	code := `const before = process.memoryUsage().rss;
await host.get("/data/export/100000000", { saveTo: "export.csv" });
console.log(process.memoryUsage().rss - before)`
	if s.hasBox() {
		language = sandbox.LanguagePython
		code = `import tracemalloc
tracemalloc.start()
host.get("/data/export/100000000", save_to="export.csv")
print(tracemalloc.get_traced_memory()[1])
tracemalloc.stop()`
	}
	res := s.cell(s.session("data"), language, code, "data")
	grown, err := strconv.Atoi(strings.TrimSpace(res.Stdout.String()))
	if err != nil || grown > size/5 || len(res.Calls) != 1 || len(res.Files) != 1 {
		s.Fatalf("it took %q bytes of memory, and gave %+v, %+v and %+v", res.Stdout, res.Error, res.Calls, res.Files)
	}
	sum := record.Hash(export(size))
	want(s, "the call's digest", res.Calls[0].ResponseSHA256, sum)
	want(s, "the file", res.Files[0], sandbox.FileChange{Path: "export.csv", Size: size, SHA256: sum})
}
