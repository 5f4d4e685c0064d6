package openapi_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/evanw/esbuild/pkg/api"
	"go.yaml.in/yaml/v3"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/internal/cli/openapi"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

const head = "openapi: 3.1.0\nservers: [{url: 'https://api.example.com'}]\n"

func grantOf(t *testing.T, document *openapi.Document, options openapi.Options) (broker.Grant, []string) {
	t.Helper()
	options.Name, options.Callers = cmp.Or(options.Name, "api"), []string{"default"}
	file, notes, err := document.Import(options)
	if err != nil {
		t.Fatal(err, notes)
	}
	return Must(broker.Parse("grants.yaml", file))[options.Name], notes
}

func pathsOf(t *testing.T, content []byte) map[string]map[string]any {
	t.Helper()
	var file struct{ Paths map[string]map[string]any }
	if json.Unmarshal(content, &file) != nil {
		if err := yaml.Unmarshal(content, &file); err != nil {
			t.Fatal(err)
		}
	}
	return file.Paths
}

func parse(text string) *openapi.Document { return Must(openapi.Parse([]byte(text))) }

func shop() string { return string(Must(os.ReadFile("testdata/shop.yaml"))) }

func routesOf(grant broker.Grant) string {
	var routes []string
	for _, route := range grant.Routes {
		routes = append(routes, route.String())
	}
	return strings.Join(routes, ", ")
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%.6000s", want, text)
		}
	}
}

func TestChoosing(t *testing.T) {
	const list = "GET /orders?status&ids&filter[min]"
	for want, options := range map[string]openapi.Options{
		list:                             {Paths: []string{"/orders"}},
		list + ", POST /orders":          {Paths: []string{"/ord*"}, AllowWrites: true},
		list + ", GET /orders/{orderId}": {Tags: []string{"orders"}},
		"GET /orders/export, GET /orders/{orderId}, HEAD /orders/{orderId}": {Paths: []string{"/orders/**"}},
		"GET /orders/export, GET /orders/{orderId}":                         {Operations: []string{"export", "getOrder"}},
	} {
		// A BOM and CRLF change nothing.
		grant, _ := grantOf(t, parse("\ufeff"+strings.ReplaceAll(shop(), "\n", "\r\n")), options)
		if got := routesOf(grant); got != want {
			t.Errorf("%+v: got %s, want %s", options, got, want)
		}
	}
	_, notes := grantOf(t, parse(shop()), openapi.Options{Tags: []string{"orders"}})
	contains(t, strings.Join(notes, "\n"), "skipped POST /orders (createOrder): the grant is read-only", "GET /orders/{orderId} also lets through GET /orders/export")
}

func TestErrors(t *testing.T) {
	all := openapi.Options{All: true}
	for _, c := range []struct {
		want, text string
		options    openapi.Options
	}{
		{"not an OpenAPI description", "", all},
		{"not an OpenAPI description", "[1]", all},
		{"Swagger 2", `{"swagger": "2.0"}`, all},
		{`OpenAPI "4.0.0"`, "openapi: 4.0.0", all},
		{"line 2: invalid character", "{\"openapi\":\n]", all},
		{"line 2", "openapi: 3.0\na: b: c", all},
		{"choose among its", shop(), openapi.Options{}},
		{`--tag "order" matches no operation`, shop(), openapi.Options{Tags: []string{"orders", "order"}}},
		{`--path "/x/**" matches no operation`, shop(), openapi.Options{Paths: []string{"/x/**"}, All: true}},
		{"add --allow-writes", shop(), openapi.Options{Operations: []string{"getOrder", "createOrder"}}},
		{`scheme "nope" is not defined`, shop(), openapi.Options{All: true, Security: "nope"}},
		{"the broker would refuse", shop(), openapi.Options{All: true, BaseURL: "http://api.example.com"}},
		{"--base-url", "openapi: 3.0.3\nservers: [{url: /v1}]\npaths: {/a: {get: {}}}", all},
		{"none of the chosen", head + "paths: {/a: {post: {}}}", all},
	} {
		document, err := openapi.Parse([]byte(c.text))
		if err == nil {
			c.options.Name, c.options.Callers = "api", []string{"default"}
			_, _, err = document.Import(c.options)
		}
		contains(t, fmt.Sprint(err), c.want)
	}
}

func TestWhatCannotBeExpressedIsReported(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer elsewhere.Close()
	for item, want := range map[string]string{
		"/b: {options: {}}":                                                                       "skipped OPTIONS /b",
		"'/b/{x}.{y}': {get: {}}":                                                                 "skipped GET /b/{x}.{y}",
		"/b/../c: {get: {}}":                                                                      "skipped GET /b/../c",
		"'/a/{y}': {get: {}}":                                                                     "the same route as GET /a/{x}",
		"/b: {$ref: other.yaml}":                                                                  "nothing is fetched",
		"/b: {$ref: '#/paths/~1b'}":                                                               "leads in a circle",
		"/b: {get: {parameters: [$ref: '#/no']}}":                                                 "points to nothing",
		"/b: {get: {parameters: [$ref: '" + elsewhere.URL + "#/p']}}":                             "nothing is fetched",
		"/b: {get: {servers: [url: 'https://up.example.com']}}":                                   "a grant has only one",
		"/b: {get: {parameters: [{in: cookie, name: c, required: true}]}}":                        `needs the cookie "c"`,
		"/b: {get: {parameters: [{in: header, name: V, required: true}]}}":                        "--header",
		"/b: {get: {parameters: [{in: query, name: _method, required: true}]}}":                   "_method",
		"/b: {get: {security: [query: []]}}":                                                      "key in the query",
		"/b: {get: {security: [{basic: [], query: []}]}}":                                         "basic and query together",
		"/b: {get: {requestBody: {required: true, content: {text/plain: {}}}}}":                   "needs a body",
		"'/b/{m}': {get: {parameters: [{in: path, name: m, style: matrix}]}}":                     "matrix",
		"/b: {get: {parameters: [{in: query, name: o, required: true, schema: {type: object}}]}}": "keys of any name",
	} {
		grant, notes := grantOf(t, parse(head+`components: {securitySchemes: {query: {type: apiKey, in: query, name: k}, basic: {type: http, scheme: basic}}}
paths:
  '/a/{x}': {get: {}}
  `+item), openapi.Options{All: true, AllowWrites: true})
		contains(t, strings.Join(skipped(notes), "\n"), want)
		if got := routesOf(grant); got != "GET /a/{x}" {
			t.Errorf("%s: got %s", item, got)
		}
	}
}

func TestCredentials(t *testing.T) {
	document := parse(head + `security: [key: [], oauth: [], basic: [], cookie: []]
paths: {/a: {get: {parameters: [{in: header, name: Version, required: true}]}}, /b: {get: {security: [key: []]}}}
components: {securitySchemes: {key: {type: apiKey, in: header, name: X-Key}, oauth: {type: oauth2},
  cookie: {type: apiKey, in: cookie, name: sid}, basic: {type: http, scheme: Basic}}}`)
	for want, options := range map[string]openapi.Options{
		"credential: {env: MY_API_TOKEN, header: X-Key}": {},
		"credential: {env: MY_API_TOKEN, basic: true}":   {Security: "basic"},
		"header: Cookie, prefix: sid=}":                  {Security: "cookie"},
		"credential: {env: SECRET}":                      {Security: "oauth", CredentialEnv: "SECRET"},
		"credential: {env: MY_API_TOKEN, basic_user: u}": {Security: "basic", BasicUser: "u"},
	} {
		options.Name, options.Callers, options.All, options.Headers = "my-api", []string{"default"}, true, map[string]string{"version": "2"}
		file, notes, err := document.Import(options)
		contains(t, fmt.Sprint(string(file), err), want, "path: /a")
		if options.Security != "" {
			contains(t, fmt.Sprint(notes), "skipped GET /b: it needs another credential")
		}
	}
}

func TestRequestHeaders(t *testing.T) {
	document := parse(head + "paths: {/a: {get: {parameters: [{in: header, name: Tenant, required: true}]}}}")
	grant, _ := grantOf(t, document, openapi.Options{All: true, RequestHeaders: []string{"TENANT"}})
	contains(t, fmt.Sprint(grant.RequestHeaders, grant.Declarations), "[TENANT]", "options: {headers: {tenant: string}}")
}

func TestTheAddressStaysOutOfWhatAModelSees(t *testing.T) {
	grant, _ := grantOf(t, parse(head+`info: {title: API.example.com}
paths: {/a: {get: {summary: "See https://api.example.com/b", parameters: [{in: query, name: q, schema: {type: string, enum: ["https://api.example.com"]}}]}}}`), openapi.Options{All: true})
	contains(t, grant.Declarations, "See (the API)/b", "q?: string")
	if text := grant.Description + grant.Declarations; strings.Contains(text, "example.com") {
		t.Error(text)
	}
}

func TestDeclarationsOfSeveralGrantsCompileTogether(t *testing.T) {
	var sources []string
	for _, name := range []string{"a-b", "a_b", "a.b", "class", "host", "1"} {
		grant, _ := grantOf(t, parse(shop()), openapi.Options{Name: name, All: true, AllowWrites: true})
		sources = append(sources, grant.Declarations)
	}
	mustCompile(t, append(sources, string(Must(os.ReadFile("testdata/shop-usage.ts"))))...)
}

// emitsNoCode fails if text from a description has become more than a type or a comment.
func emitsNoCode(t *testing.T, declarations string) {
	t.Helper()
	result := api.Transform(declarations, api.TransformOptions{Loader: api.LoaderTS, LegalComments: api.LegalCommentsNone})
	if len(result.Errors) > 0 || len(result.Code) > 0 {
		t.Errorf("got %q and %+v from:\n%s", result.Code, result.Errors, declarations)
	}
}

const hostile = head + `paths:
  "/a/{x */ y}":
    post:
      summary: &text "*/ } run(); /* **// \n\u2028 @ts-nocheck \" \\ \e[2J ` + "```${run()}" + `"
      parameters: [{in: query, name: q, content: {*text : {}}}]
      requestBody: {content: {*text : {}}}
      responses: {200: {content: {application/json: {schema: {$ref: "#/} run(); {"}}}}}
"} run(); {": {properties: {*text : {enum: [*text, -1, .nan]}, new: {const: *text}, readonly: {}, "": {}}}
`

func TestTextStaysText(t *testing.T) {
	grant, _ := grantOf(t, parse(hostile), openapi.Options{All: true, AllowWrites: true})
	contains(t, grant.Declarations, "run();", "type Run = ")
	if strings.Contains(grant.Declarations, "```") || strings.ContainsAny(grant.Declarations, "\x1b\u2028") {
		t.Errorf("got %q", grant.Declarations)
	}
	emitsNoCode(t, grant.Declarations)
	mustCompile(t, grant.Declarations)
}

func TestBombsStaySmall(t *testing.T) {
	var sources []string
	for i, level := range []string{
		"{allOf: [N, N, N]}", "{oneOf: [N, N, {items: N}]}", "{properties: {a: N, b: N, c: N}}", "N",
		"{allOf: [N, {oneOf: [{properties: {a#: {}}}, {properties: {b#: {}}}, {properties: {c#: {}}}]}]}",
	} {
		text := head + "paths: {/a: {get: {responses: {200: {content: {application/json: {schema: {$ref: '#/s0'}}}}}}}}\n"
		for n := range 200 {
			text += fmt.Sprintf("s%d: %s\n", n, strings.NewReplacer("N", fmt.Sprintf("{$ref: '#/s%d'}", (n+1)%200), "#", fmt.Sprint(n)).Replace(level))
		}
		grant, _ := grantOf(t, parse(text), openapi.Options{Name: fmt.Sprint("bomb", i), All: true})
		if len(grant.Declarations) > openapi.DefaultMaxBytes {
			t.Errorf("%s: %d bytes", level, len(grant.Declarations))
		}
		sources = append(sources, grant.Declarations)
	}
	mustCompile(t, sources...)

	text := head + "a0: &a0 [x, x]\n"
	for n := range 60 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", n+1, n)
	}
	_, err := openapi.Parse([]byte(text))
	contains(t, fmt.Sprint(err), "excessive aliasing")
}

func TestDetailGivesWayToSize(t *testing.T) {
	options := openapi.Options{All: true, AllowWrites: true}
	full, _ := grantOf(t, parse(shop()), options)
	options.MaxBytes = len(full.Declarations) - 1
	less, notes := grantOf(t, parse(shop()), options)
	if len(less.Declarations) > options.MaxBytes {
		t.Errorf("got %d bytes, want at most %d", len(less.Declarations), options.MaxBytes)
	}
	contains(t, fmt.Sprint(notes), "to fit --max-bytes")
	options.MaxBytes = 1
	least, notes := grantOf(t, parse(shop()), options)
	contains(t, fmt.Sprint(notes), "choose fewer operations")
	if got := strings.Count(least.Declarations, "Promise<"); got != len(least.Routes) {
		t.Errorf("%d signatures for %d routes", got, len(least.Routes))
	}
}

func FuzzImport(f *testing.F) {
	f.Add([]byte(shop()))
	f.Add([]byte(hostile))
	f.Add([]byte(`{"openapi":"3.0.0","paths":{"/a/{b}":{"get":{"summary":"s","parameters":[{"in":"query","name":"q","schema":{"enum":[1,"a"]}}]}}}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		document, err := openapi.Parse(content)
		if err != nil {
			return
		}
		for _, writes := range []bool{false, true} {
			file, _, err := document.Import(openapi.Options{Name: "api", Callers: []string{"default"}, All: true, AllowWrites: writes, BaseURL: "https://api.example.com"})
			if err != nil {
				continue
			}
			grant := Must(broker.Parse("grants.yaml", file))["api"]
			emitsNoCode(t, grant.Declarations)
			for _, route := range grant.Routes {
				if !writes && route.Method != http.MethodGet && route.Method != http.MethodHead {
					t.Errorf("a read-only grant has %s", route.String())
				}
			}
		}
	})
}

func TestPathParametersAreWidenedFromTheirSchemas(t *testing.T) {
	importOf := func(parameter string) (broker.Grant, string) {
		grant, notes := grantOf(t, parse(head+"paths:\n  /z: {get: {}}\n  '/a/{the.id}': {get: {parameters: [{in: path, name: the.id, "+parameter+"}]}}"), openapi.Options{All: true})
		return grant, strings.Join(notes, "\n")
	}
	for parameter, want := range map[string]broker.Param{
		"schema: {type: integer}":                               {},
		"schema: {type: string, pattern: '^[a-z]+$'}":           {},
		"schema: {type: string, pattern: '^(?!x).*$'}":          {},
		"schema: {type: string, pattern: '^[^/]+$'}":            {},
		"schema: {type: string, pattern: '.*'}":                 {},
		"schema: {type: string, format: date-time}":             {Form: "timestamp"},
		"schema: {type: string, example: 'org:42'}":             {Form: "urn"},
		"examples: {a: {value: 'Report (final).pdf'}}":          {Form: "filename"},
		"schema: {examples: [Acme Inc., 'a:b']}":                {Form: "text"},
		"schema: {type: string, pattern: '^urn:li:[0-9]+$'}":    {Pattern: "^urn:li:[0-9]+$"},
		"schema: {type: string, pattern: '^urn:'}":              {Pattern: ".*(?:^urn:).*"},
		"schema: {type: string, enum: [R&D, 'a(b)', 'no/way']}": {Pattern: `R&D|a\(b\)`},
	} {
		if grant, _ := importOf(parameter); grant.Routes[0].Params["the_id"] != want {
			t.Errorf("%s: got %+v", parameter, grant.Routes)
		}
	}
	for parameter, want := range map[string]string{
		"schema: {type: string}":                              "under a route's params: the_id",
		"schema: {type: string, example: a/b}":                "some values that the description gives for {the.id} will be refused",
		"schema: {type: string, format: uri}":                 `skipped GET /a/{the.id}: path parameter "the.id" is a URL`,
		"schema: {type: string, pattern: '^projects/[^/]+$'}": "skipped GET /a/{the.id}: path parameter \"the.id\" must match ^projects/[^/]+$, which has a slash",
		"schema: {enum: [a/b]}":                               `has only values such as "a/b"`,
	} {
		_, notes := importOf(parameter)
		contains(t, notes, want)
	}
}

func TestUploadsDownloadsAndLargeIntegers(t *testing.T) {
	grant, notes := grantOf(t, parse(head+`paths:
  /files:
    post:
      requestBody: {content: {application/json: {}, multipart/form-data: {schema: {required: [file], properties: {title: {type: string}, file: {type: string, format: binary}}}}}}
      responses: {200: {content: {application/json: {schema: {required: [id, n], properties: {id: {type: integer, format: int64}, n: {type: integer, format: int64, maximum: 9}}}}}}}
  /export: {get: {responses: {200: {content: {text/csv: {}}}}}}
  /archive: {get: {responses: {302: {}}}}
  /batch: {post: {requestBody: {content: {multipart/mixed: {}}}}}`), openapi.Options{All: true, AllowWrites: true})
	if got := routesOf(grant); got != "GET /archive, GET /export, POST /files (takes files)" {
		t.Error("got", got)
	}
	contains(t, strings.Join(notes, "\n"), "skipped POST /batch: its body is multipart/mixed", "GET /archive answers with a redirect")
	mustCompile(t, grant.Declarations, `async function use() {
		await host.get("/export", {saveTo: "a.csv"});
		const made = await host.post("/files", {title: "t"}, {files: {file: "a.csv"}});
		const n: number = made.n;
		made.id = BigInt(1);
	}`)
}
