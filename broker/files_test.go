package broker_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/record"
)

// piece is how much of a saved answer the broker checks at once.
const piece = 256 << 10

// save asks for an answer as a file, and reads all of that into the answer's body.
func (r run) save(path string) answer {
	a := r.raw(fmt.Sprintf(`{"method":"GET","path":%q,"save":true}`, path))
	var content strings.Builder
	content.WriteString(a.body)
	for int64(content.Len()) < a.File.Size {
		content.WriteString(r.raw(fmt.Sprintf(`{"transfer":{"op":"read","file":%d,"offset":%d}}`, a.File.ID, content.Len())).body)
	}
	a.body = content.String()
	return a
}

// serving returns a rig whose API answers with whatever the returned pointer then holds.
func serving(t *testing.T, grant broker.Grant, contentType string) (*rig, *string) {
	t.Helper()
	content := new(string)
	return newRig(t, grant, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, *content)
	}), content
}

func TestASavedAnswerIsWholeAndInTheTrace(t *testing.T) {
	r, content := serving(t, broker.Grant{}, "application/zip")
	for _, size := range []int{0, 1, piece - 1, piece, piece + 1, 9<<20 + 7} {
		*content = string(RandomBytes(1, size))
		call := r.begin()
		a := call.save("/x/1")
		calls, total := call.End()
		sum := record.Hash([]byte(*content))
		if a.body != *content || a.File.SHA256 != sum || calls[0].ResponseSHA256 != sum || total != 1 {
			t.Errorf("%d bytes gave %d, %+v, %+v and %+v", size, len(a.body), a.Error, a.File, calls)
		}
	}
}

func TestAnExportTakesLittleMemoryAndLeavesNoFile(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	// What is allocated during a collection counts as live, so the reading waits until the broker has caught up.
	held := func() int64 {
		var readings []uint64
		for range 5 {
			var stats runtime.MemStats
			time.Sleep(20 * time.Millisecond)
			runtime.GC()
			runtime.ReadMemStats(&stats)
			readings = append(readings, stats.HeapAlloc)
		}
		return int64(slices.Min(readings))
	}
	var nearTheEnd atomic.Int64
	rows := bytes.Repeat([]byte("1,a row of it,23.50\n"), 50_000)
	r := newRig(t, broker.Grant{}, func(w http.ResponseWriter, _ *http.Request) {
		for range 100 {
			_, _ = w.Write(rows)
		}
		nearTheEnd.Store(held())
	})
	before := held()
	call := r.begin()
	a := call.raw(`{"method":"GET","path":"/x/1","save":true}`)
	want(t, "the size", a.File.Size, 100_000_000)
	if grown := max(nearTheEnd.Load(), held()) - before; grown > 8<<20 {
		t.Errorf("it held %d bytes", grown)
	}
	want(t, "files with a name", len(Must(os.ReadDir(temp))), 0)
	call.End()
	want(t, "a read after the end", call.raw(`{"transfer":{"op":"read","file":1}}`).Error.Code, "request")
}

func TestAnEchoAnywhereWithholdsTheWholeFile(t *testing.T) {
	r, content := serving(t, broker.Grant{}, "text/csv")
	escaped := ""
	for _, c := range []byte(secret) {
		for _, digit := range fmt.Sprintf("%%%02X", c) {
			escaped += fmt.Sprintf(`\u%04x`, digit)
		}
	}
	for _, form := range []string{secret, base64.StdEncoding.EncodeToString([]byte("Bearer " + secret)), escaped} {
		for _, start := range []int{0, 2*piece - len(form), 2*piece - len(form) + 1, 2*piece - len(form)/2, 2*piece - 1, 2 * piece, 3 * piece} {
			*content = strings.Repeat(",", start) + form + strings.Repeat(",", 3*piece-start)
			call := r.begin()
			a := call.save("/x/1")
			peek := call.raw(`{"transfer":{"op":"read","file":1}}`)
			if a.Error.Code != "credential" || a.body+peek.body != "" || call.get("/x/1").Error.Code != "credential" {
				t.Errorf("%.20s at %d gave %+v and %d bytes", form, start, a.Error, len(a.body+peek.body))
			}
		}
	}
}

func TestADownloadIsOutOfTheCodesReachUntilItIsChecked(t *testing.T) {
	var call run
	var early []answer
	// That is more than the connection can buffer, so by the end of the write the broker has spooled some.
	start := RandomBytes(2, 32<<20)
	r := newRig(t, uploads, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(start)
		early = append(early, call.raw(`{"transfer":{"op":"read","file":1}}`), call.raw(`{"transfer":{"op":"write","file":1}}`+"\nforged"),
			call.raw(`{"transfer":{"op":"close","file":1}}`))
	})
	call = r.begin()
	saved := call.raw(`{"method":"POST","path":"/x","save":true}`)
	r.api.Close() // This waits for the handler.
	want(t, "the file", fmt.Sprint(saved.File.ID, saved.File.SHA256), fmt.Sprint(1, record.Hash(start)))
	for _, a := range early {
		want(t, "a transfer during the download", a.Error.Code+a.body, "request")
	}
}

func TestSavedTextIsRewrittenLikeAnyOther(t *testing.T) {
	r, content := serving(t, broker.Grant{BaseURL: "/v1"}, "text/csv")
	link := r.api.URL + "/v1/x/7"
	for shift := range len(link) + 2 {
		*content = strings.Repeat("x", shift) + strings.Repeat("é,"+link+"\n", 2*piece/len(link))
		if r.begin().save("/x/1").body != r.begin().get("/x/1").body {
			t.Fatal("they differ with the shift", shift)
		}
		// This has no place that is safe to split it at.
		*content = strings.Repeat("x", shift) + strings.Repeat("é,"+link, 2*piece/len(link))
		if strings.Contains(r.begin().save("/x/1").body, r.api.Listener.Addr().String()) {
			t.Fatal("the address is left with the shift", shift)
		}
	}
	r, content = serving(t, broker.Grant{}, "application/zip")
	*content = strings.Repeat("\x00 "+r.api.URL+" ", piece/4)
	want(t, "a binary file is unchanged", r.begin().save("/x/1").body == *content, true)
}

func TestLimitsOnSavedAnswers(t *testing.T) {
	for words, limits := range map[string]broker.Limits{
		"the disk's limit is 3 MiB": {},
		"has no file_bytes":         {ResponseBytes: 1 << 20},
		"budget of 1 MiB for":       {Bytes: 1 << 20},
		"budget of 2 MiB of files":  {Bytes: 1 << 20, FileBytes: 2 << 20},
	} {
		r, content := serving(t, broker.Grant{Limits: limits}, "text/csv")
		*content = strings.Repeat("a\n", 2<<20)
		r.use.DiskBytes = 3 << 20
		if message := r.begin().save("/x/1").Error.Message; !strings.Contains(message, words) || !strings.Contains(message, "the call was made") {
			t.Errorf("%+v gave %q", limits, message)
		}
	}
	r := newRig(t, broker.Grant{}, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/x/missing" {
			http.Error(w, "gone", http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(2*piece))
		_, _ = w.Write(make([]byte, piece))
	})
	want(t, "an answer that is cut off", r.begin().save("/x/1").Error.Code, "upstream")
	missing := r.begin().save("/x/missing")
	want(t, "an error is not saved", missing.body+missing.File.SHA256, "gone\n")
}

func TestTheSpoolIsShared(t *testing.T) {
	grant := broker.Grant{BaseURL: "http://127.0.0.1:1", Callers: []string{"*"}, Routes: []broker.Route{{Method: "POST", Path: "/x", Multipart: true}}}
	b := Must(broker.New(broker.Config{Grants: map[string]broker.Grant{"api": grant}, SpoolBytes: 3 << 20}))
	fill := func(caller string) (files int, _ run) {
		call := run{Must(b.Begin(broker.Use{Caller: caller, Grants: []string{"api"}, DiskBytes: 2 << 20})), t}
		for call.raw(`{"transfer":{"op":"write"}}`+"\nx").File.ID != 0 {
			files++
		}
		return files, call
	}
	first, call := fill("a")
	second, _ := fill("b")
	call.End()
	third, _ := fill("c")
	want(t, "the files that each could open", fmt.Sprint(first, second, third), "2 1 2")
}

var uploads = broker.Grant{
	Bind:   broker.Bind{Params: map[string]string{"org": "tenant"}},
	Routes: append(routes("POST /x?org"), broker.Route{Method: "POST", Path: "/files", Multipart: true}),
}

func (r run) upload(path, parts, inline string) answer {
	return r.raw(fmt.Sprintf(`{"method":"POST","path":%q,"parts":[%s]}`+"\n%s", path, parts, inline))
}

// partsOf reads a body as a server would.
func partsOf(req received) (parts []string) {
	_, parameters, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	reader := multipart.NewReader(strings.NewReader(req.body), parameters["boundary"])
	for part, err := reader.NextPart(); err == nil; part, err = reader.NextPart() {
		parts = append(parts, fmt.Sprintf("%s|%s|%s|%s", part.FormName(), part.FileName(), part.Header.Get("Content-Type"), Must(io.ReadAll(part))))
	}
	return parts
}

func TestAnUpload(t *testing.T) {
	r := newRig(t, uploads, nil)
	digestOf := func(ending string) string {
		call := r.begin()
		call.raw(`{"transfer":{"op":"write"}}` + "\n--x\r\n")
		call.raw(`{"transfer":{"op":"write","file":1}}` + "\n" + ending)
		a := call.upload("/files", `{"name":"org","size":4},{"name":"a[]","filename":"Q3 (é).pdf","file":1},{"name":"b","filename":"b","size":1}`, "acme\xff")
		req := r.take()[0]
		want(t, "the parts", fmt.Sprint(a.Status, partsOf(req)), "200 [org|||acme a[]|Q3 (é).pdf|application/pdf|--x\r\n"+ending+" b|b|application/octet-stream|\xff]")
		want(t, "the length", req.ContentLength, int64(len(req.body)))
		calls, _ := call.End()
		return calls[0].RequestSHA256
	}
	if first := digestOf("a"); first != digestOf("a") || first == digestOf("b") {
		t.Error("the digest does not follow the content alone")
	}
	for _, c := range [][2]string{
		{`{"name":"_method","size":3}`, "PUT"}, {`{"name":"_charset_","size":6}`, "utf-16"}, {`{"name":"a\"; name=\"org"}`}, {`{"name":"a\r\nX: y"}`},
		{`{"name":"org","size":4}`, "evil"}, {`{"name":"note[org]","size":4}`, "evil"}, {`{"name":"org","filename":"a"}`}, {`{"name":"meta","size":14}`, `{"org":"evil"}`},
		{`{"name":"meta","size":16}`, `{"org":"evil"} x`}, {`{"name":"meta","size":17}`, "\ufeff" + `{"org":"evil"}`},
		{`{"name":"a","filename":"../a"}`}, {`{"name":"a","type":"multipart/mixed; boundary=x"}`}, {`{"name":"a","filename":"a","file":9}`},
		{`{"name":"a","size":2}`, "a"}, {`{"name":"a","size":-1}`}, {`{"name":"a"}`, "more"}, {`{"name":""}`},
	} {
		if a := r.begin().upload("/files", c[0], c[1]); a.Error.Code != "request" || len(r.take()) > 0 {
			t.Errorf("%q: %+v", c, a)
		}
	}
	want(t, "on another route", r.begin().upload("/x", `{"name":"a"}`, "").Error.Code, "route")
	want(t, "with no such route", newRig(t, broker.Grant{}, nil).begin().raw(`{"transfer":{"op":"write"}}`).Error.Code, "route")
}

func FuzzUploads(f *testing.F) {
	f.Add("title", "a.txt", "text/plain", "\r\n--")
	r := newRig(f, uploads, nil)
	f.Fuzz(func(t *testing.T, name, filename, kind, content string) {
		part := Must(json.Marshal(map[string]any{"name": name, "filename": filename, "type": kind, "size": len(content)}))
		run{r.begin().Run, t}.upload("/files", string(part), content)
		for _, req := range r.take() {
			parts := partsOf(req)
			sentName := string([]rune(name)) // JSON has replaced what was not UTF-8.
			if len(parts) != 1 || !strings.HasPrefix(parts[0], sentName+"|") || !strings.HasSuffix(parts[0], "|"+content) || name == "org" && content != "acme" {
				t.Errorf("the API read %q", parts)
			}
		}
	})
}

func TestRedirects(t *testing.T) {
	var arrived atomic.Pointer[http.Request]
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		arrived.Store(req)
		w.Header().Set("Link", `</x/next>; rel="next"`)
		if next := req.FormValue("next"); next != "" {
			http.Redirect(w, req, strings.ReplaceAll(next, "self", req.RequestURI), http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, "the file")
	}))
	defer storage.Close()
	unlisted := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an origin that is not listed was reached") }))
	defer unlisted.Close()
	var to string
	r := newRig(t, broker.Grant{
		Headers: map[string]string{"X-Version": "2"},
		Bind:    broker.Bind{Headers: map[string]string{"X-User": "user"}},
		Routes: append(routes("GET /other/{status}"),
			broker.Route{Method: "GET", Path: "/x/{status}", Redirects: []string{storage.URL}},
			broker.Route{Method: "POST", Path: "/x/{status}", Redirects: []string{storage.URL + "/"}}),
	}, func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, to, Must(strconv.Atoi(req.URL.Path[len(req.URL.Path)-3:])))
	})
	for _, c := range []struct{ call, to, want string }{
		{"GET /x/302", storage.URL + "/f?signature=1", "200 the file"},
		{"GET /x/307", storage.URL + "/f?next=/g", "200 the file"},
		{"POST /x/303", storage.URL, "200 the file"},
		{"POST /x/307", storage.URL, "307 "},
		{"GET /other/302", storage.URL, "302 "},
		{"GET /x/302", unlisted.URL, "302 "},
		{"GET /x/302", strings.Replace(storage.URL, "//", "//me:x@", 1), "302 "},
		{"GET /x/302", storage.URL + "?next=" + unlisted.URL, "302 "},
		{"GET /x/302", storage.URL + "/?next=self", "0 upstream"},
		{"GET /x/302", storage.URL + "/?key=" + base64.RawURLEncoding.EncodeToString([]byte(secret)), "0 credential"},
	} {
		arrived.Store(nil)
		to = c.to
		method, path, _ := strings.Cut(c.call, " ")
		a := r.begin().call(method, path, map[string]string{"POST": `{"a":1}`}[method], "If-Match", "a")
		if a.Status/100 == 3 {
			a.body = ""
		}
		want(t, c.call+" to "+c.to, fmt.Sprint(a.Status, " ", cmp.Or(a.Error.Code, a.body), a.Headers["link"], a.Headers["location"]), c.want)
		if req := arrived.Load(); req != nil {
			want(t, "what went along", fmt.Sprint(req.Method, req.ContentLength, req.Header), "GET0 map[Accept:[*/*] Accept-Encoding:[gzip] User-Agent:[plimsoll]]")
			want(t, "the credential's URL was asked for", c.want == "0 credential", false)
		}
	}
}
