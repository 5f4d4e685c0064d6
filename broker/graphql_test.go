package broker_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

var graphQLGrant = broker.Grant{
	Bind: broker.Bind{Params: map[string]string{"org": "tenant"}},
	Routes: []broker.Route{
		{Method: "POST", Path: "/read", GraphQL: &broker.GraphQL{Query: []string{"*"}}},
		{Method: "POST", Path: "/named", GraphQL: &broker.GraphQL{Query: []string{"orders"}, Mutation: []string{"refund"}}},
		{Method: "POST", Path: "/plain", Changes: new(false)},
		{Method: "GET", Path: "/plain", Query: []string{"query"}},
	},
}

func request(query string) string {
	return string(Must(json.Marshal(map[string]string{"query": query})))
}

// post returns "refused", "query" or "change", and what the API got.
func (r *rig) post(tb testing.TB, path, body string) (verdict, sent string) {
	call := r.begin()
	call.TB = tb
	call.call("POST", path, body)
	calls, _ := call.End()
	seen := r.take()
	switch {
	case len(seen) == 0:
		return "refused", ""
	case calls[0].Changes:
		return "change", seen[0].body
	}
	return "query", seen[0].body
}

func TestNoMutationSlipsThrough(t *testing.T) {
	r := newRig(t, graphQLGrant, nil)
	// Each has the verdicts of the route that takes only queries, and of the one with named fields.
	for body, wanted := range map[string]string{
		request("{ orders { id } __typename }"):                                                         "query query",
		request(`query mutation { mutation: orders(note: "} mutation { wipe }") } # mutation { wipe }`): "query query",
		request("{ ...A } fragment A on Query { ... { orders } ...A }"):                                 "query query",
		request("{ users }"):                                                                         "query refused",
		request("{ orders: users }"):                                                                 "query refused",
		request("{ __schema { types { name } } }"):                                                   "query refused",
		request("mutation { again: refund }"):                                                        "refused change",
		request("query A { orders } mutation B { refund }"):                                          "refused change",
		"[" + request("{ orders }") + "," + request("mutation { refund }") + "]":                     "refused change",
		request("mutation { __typename }"):                                                           "refused change",
		request("mutation { refund: wipe }"):                                                         "refused refused",
		request("mutation { orders }"):                                                               "refused refused",
		request("mutation { refund wipe @skip(if: true) }"):                                          "refused refused",
		request("mutation { ... on Mutation { wipe } }"):                                             "refused refused",
		request("mutation { ...A } fragment A on Mutation { ...B } fragment B on Mutation { wipe }"): "refused refused",
		request("query Q { ...A } mutation M { ...A } fragment A on T { orders }"):                   "refused refused",
		request("mutation { ...A } fragment A on M { wipe } fragment A on M { refund }"):             "refused refused",
		request("mutation { ...Stored }"):                                                            "refused refused",
		request("mutation { ...A } fragment A on M { ...A }"):                                        "refused change",
		request("subscription { orders }"):                                                           "refused refused",
		request("{ orders } #\rmutation { wipe }"):                                                   "refused refused",
		request("{ orders } type T { a: Int }"):                                                      "refused refused",
		request(strings.Repeat("{a", 20_000) + strings.Repeat("}", 20_000)):                          "refused refused",
		`{"query":"query A { orders } mutation B { wipe }","operationName":"A"}`:                     "refused refused",
		"[" + request("{ orders }") + "," + request("mutation { wipe }") + "]":                       "refused refused",
		"[[" + request("mutation { wipe }") + "]]":                                                   "refused refused",
		"[" + strings.Repeat(request("{ orders }")+",", 32) + request("{ orders }") + "]":            "refused refused",
		request("{ orders }") + request("mutation { wipe }"):                                         "refused refused",
		`{"query":"{ orders }","extensions":{"persistedQuery":{"sha256Hash":"a"}}}`:                  "refused refused",
		`{"query":"{ orders }","documentId":"wipe"}`:                                                 "refused refused",
		"mutation { wipe }":           "refused refused",
		"query=mutation+%7B+wipe+%7D": "refused refused",
		"[]":                          "refused refused",
		"":                            "refused refused",
	} {
		read, _ := r.post(t, "/read", body)
		named, _ := r.post(t, "/named", body)
		want(t, body[:min(len(body), 120)], read+" "+named, wanted)
	}
}

func TestTheAPIGetsOnlyWhatWasChecked(t *testing.T) {
	r := newRig(t, graphQLGrant, nil)
	for body, wanted := range map[string]string{
		`{"query":"mutation { wipe }","QUERY":"{ a }","variables":{"n":1234567890123456789}}`: `{"query":"{ a }","variables":{"n":1234567890123456789}}`,
		`{"query":"{ a }","variables":{"t":"<&>"}}`:                                           `{"query":"{ a }","variables":{"t":"<&>"}}`,
		request("{ a(t: \"é#\") } # \u2028 mutation { wipe }"):                                request(`{ a(t: "é#") } `),
		request(`{ a(t: """é" \""" } mutation { wipe }""") }`):                                request(`{ a(t:  "é\" \"\"\" } mutation { wipe }" ) }`),
	} {
		_, sent := r.post(t, "/read", body)
		want(t, body, sent, wanted)
	}
}

func TestGraphQLArgumentsAreBound(t *testing.T) {
	r := newRig(t, graphQLGrant, nil)
	for _, body := range []string{
		request(`{ orders(org: "@") }`),
		request(`{ a { b(where: { and: [{ org: """@""" }] }) } }`),
		request(`query ($w: W = { org: "@" }) { orders(where: $w) }`),
		`{"query":"query ($o: ID) { org: orders(org: $o) }","variables":{"o":"acme","o":"@"}}`,
		`{"query":"query ($w: W) { orders(where: $w) }","variables":{"w":{"org":"@"}}}`,
	} {
		own, _ := r.post(t, "/read", strings.ReplaceAll(body, "@", "acme"))
		other, _ := r.post(t, "/read", strings.ReplaceAll(body, "@", "evil"))
		want(t, body, own+" "+other, "query refused")
	}
	verdict, _ := r.post(t, "/read", request(`query ($o: ID = "evil") { orders(org: $o) }`))
	want(t, "a default", verdict, "refused")
}

func TestAMutationOnAnOrdinaryRouteIsAChange(t *testing.T) {
	r := newRig(t, graphQLGrant, nil)
	for body, wanted := range map[string]string{
		request("mutation { wipe }"):               "change",
		`[1,{"query":"\u006dutation { wipe }"}]`:   "change",
		"mutation { wipe }":                        "change",
		"query=mutation+%7B+wipe+%7D":              "change",
		request("{ mutation }"):                    "query",
		request("genes with a mutation { or so }"): "query",
	} {
		verdict, _ := r.post(t, "/plain", body)
		want(t, body, verdict, wanted)
	}
	call := r.begin()
	call.get("/plain?query=" + url.QueryEscape("mutation { wipe }"))
	calls, _ := call.End()
	want(t, "in a query string", calls[0].Changes, true)
}

var schema = gqlparser.MustLoadSchema(&ast.Source{Input: "type Query { orders: Int users: Int } type Mutation { refund: Int wipe: Int }"})

// checkGraphQL asks a validator with a schema which fields a server could run of what was sent.
func (r *rig) checkGraphQL(tb testing.TB, query string) (verdict string) {
	tb.Helper()
	verdict, sent := r.post(tb, "/named", request(query))
	var body struct{ Query string }
	_ = json.Unmarshal([]byte(sent), &body)
	doc, problems := gqlparser.LoadQueryWithRules(schema, body.Query, nil)
	if verdict == "refused" || len(problems) > 0 {
		return "none"
	}
	// A valid document uses all its fragments, and this schema has only root fields.
	var visit func(ast.SelectionSet)
	visit = func(selections ast.SelectionSet) {
		for _, selection := range selections {
			if inline, ok := selection.(*ast.InlineFragment); ok {
				visit(inline.SelectionSet)
			}
			field, _ := selection.(*ast.Field)
			if field != nil && (field.Name == "wipe" || field.Name == "users" || field.Name == "refund" && verdict != "change") {
				tb.Errorf("%q was sent as a %s", query, verdict)
			}
		}
	}
	for _, operation := range doc.Operations {
		visit(operation.SelectionSet)
	}
	for _, fragment := range doc.Fragments {
		visit(fragment.SelectionSet)
	}
	return verdict
}

func TestWhatAGraphQLServerCouldRunIsAlwaysGranted(t *testing.T) {
	r := newRig(t, graphQLGrant, nil)
	heads := []string{"query A", "query B", "mutation C", "mutation D", "fragment F on Mutation", "fragment G on Query"}
	fields := []string{"orders", "refund", "refund", "wipe", "users", "refund: wipe", "orders: users", "...F", "...G", "... { wipe }", "... { refund }", "# wipe\n"}
	random, verdicts := rand.New(rand.NewPCG(20, 1)), map[string]int{}
	for range 5000 {
		var query strings.Builder
		for range 1 + random.IntN(3) {
			query.WriteString(heads[random.IntN(len(heads))] + " { ")
			for range 1 + random.IntN(2) {
				query.WriteString(fields[random.IntN(len(fields))] + " ")
			}
			query.WriteString("} ")
		}
		verdicts[r.checkGraphQL(t, query.String())]++
	}
	if verdicts["query"] < 20 || verdicts["change"] < 20 {
		t.Error("too few valid documents were sent:", verdicts)
	}
}

func FuzzGraphQL(f *testing.F) {
	f.Add(`query A($o: ID = "acme") { a: orders(org: $o, t: """x""") ...F } # b` + "\nfragment F on Query { ... { orders } }")
	f.Add("mutation { refund }")
	r := newRig(f, graphQLGrant, nil)
	f.Fuzz(func(t *testing.T, query string) {
		r.checkGraphQL(t, query)
		r.post(t, "/plain", query)
	})
}

// BenchmarkTheWorstGraphQL has documents at the limit, shaped to cost the parser most.
func BenchmarkTheWorstGraphQL(b *testing.B) {
	r := newRig(b, graphQLGrant, nil)
	for name, query := range map[string]string{
		"deep":     strings.Repeat("{a", 3300) + strings.Repeat("}", 3300),
		"lists":    "{a(b:" + strings.Repeat("[", 60_000),
		"comments": strings.Repeat("#\n", 32_000) + "{a}",
		"block":    `{a(b:"""` + strings.Repeat(" \n", 32_000) + `""")}`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.post(b, "/read", request(query))
			}
		})
	}
}
