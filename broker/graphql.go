package broker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// This file checks a call to a GraphQL endpoint. document.go reads the GraphQL itself.

// GraphQL says which operations a route takes, by their root fields. "*" stands for all of them. A call with a
// mutation counts as changing something, and no other does. Subscriptions are refused.
type GraphQL struct {
	Query, Mutation []string
}

const (
	// maxDocumentBytes bounds the GraphQL of one call, all its batch together. It is parsed in this process.
	maxDocumentBytes = 64 << 10
	// maxGraphQLBody bounds the variables too, which are decoded and encoded again.
	maxGraphQLBody = 1 << 20
	maxBatch       = 32
)

var rootFieldName = regexp.MustCompile(`^(\*|[A-Za-z_]\w*)$`)

func (r *Route) checkGraphQL() error {
	g := r.GraphQL
	switch {
	case g == nil:
		return nil
	case r.Method != http.MethodPost:
		return errors.New("a GraphQL route's method is POST")
	case len(r.Query) > 0 || r.Multipart:
		return errors.New("a GraphQL route has no query parameters and no multipart, in which another operation could hide")
	case r.Changes != nil:
		return errors.New("leave out changes: a mutation counts as a change, and a query does not")
	case len(g.Query)+len(g.Mutation) == 0:
		return errors.New("write queries, or list root fields under query or mutation")
	}
	for _, name := range slices.Concat(g.Query, g.Mutation) {
		if !rootFieldName.MatchString(name) {
			return fmt.Errorf("%q is not the name of a field", name)
		}
	}
	return nil
}

func (g *GraphQL) describe() string {
	list := func(names []string) string {
		if slices.Contains(names, "*") {
			return "any"
		}
		return cmp.Or(strings.Join(names, ", "), "none")
	}
	return "GraphQL; queries: " + list(g.Query) + "; mutations: " + list(g.Mutation)
}

// check refuses a document with any operation that is not granted. Which one the request selects does not
// matter, since servers disagree about that.
func (g *GraphQL) check(doc *document) *apicall.Error {
	byOperation := map[string][]string{"query": g.Query, "mutation": g.Mutation}
	for _, field := range doc.roots {
		allowed := byOperation[field.operation]
		harmless := field.name == "__typename" && (field.operation == "query" || len(allowed) > 0)
		if len(allowed) == 0 && !harmless {
			return apicall.Fail(apicall.CodeRoute, "no %s is granted: the route has %s", field.operation, g.describe())
		}
		if !harmless && !slices.Contains(allowed, field.name) && !slices.Contains(allowed, "*") {
			return apicall.Fail(apicall.CodeRoute, "the %s %.64q is not granted: the route has %s", field.operation, field.name, g.describe())
		}
	}
	return nil
}

// A graphQLRequest is all that is sent of one member of a body. It is encoded again, so the API cannot read a
// repeated or misspelt key in another way than the broker did.
type graphQLRequest struct {
	Query         string                     `json:"query"`
	OperationName string                     `json:"operationName,omitempty"`
	Variables     map[string]json.RawMessage `json:"variables,omitempty"`
}

var errNotGraphQL = apicall.Fail(apicall.CodeRequest, "the body must be JSON with the text query, and optionally operationName "+
	"and the object variables, or a list of at most %d such", maxBatch)

// setGraphQL checks a request or a batch of them, and sets the body to send.
func (o *outgoing) setGraphQL(body []byte) *apicall.Error {
	o.call.Changes = false
	if len(body) > maxGraphQLBody {
		return apicall.Fail(apicall.CodeRequest, "a GraphQL call may have at most %d bytes", maxGraphQLBody)
	}
	requests, isBatch := decodeGraphQL(body)
	if len(requests) == 0 || len(requests) > maxBatch {
		return errNotGraphQL
	}
	bound := o.grant.bound.params
	room := maxDocumentBytes
	for i := range requests {
		request := &requests[i]
		room -= len(request.Query)
		if room < 0 {
			return apicall.Fail(apicall.CodeRequest, "a call may have %d bytes of GraphQL: put long values in variables", maxDocumentBytes)
		}
		doc, failure := parseDocument(request.Query)
		if failure != nil {
			return failure
		}
		o.call.Changes = o.call.Changes || doc.mutates()
		failure = cmp.Or(o.route.GraphQL.check(doc), bound.checkArguments(doc, request.Variables))
		if failure == nil && i > 0 {
			failure = o.budgets.spendCall() // Otherwise a batch would be a way round the budget.
		}
		if failure != nil {
			return failure
		}
		request.Query = doc.text
	}
	var sent any = requests
	if !isBatch {
		sent = requests[0]
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // Escaping could make the variables six times as large.
	_ = encoder.Encode(sent)     // It was all decoded from JSON.
	body = bytes.TrimSpace(encoded.Bytes())
	o.header.Set("Content-Type", "application/json")
	o.body.addBytes(body)
	return bound.checkBody(body, false, false)
}

// decodeGraphQL returns no request if the body has anything else, such as the ID of a stored operation.
func decodeGraphQL(body []byte) (requests []graphQLRequest, isBatch bool) {
	if !json.Valid(body) {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	isBatch = bytes.HasPrefix(bytes.TrimSpace(body), []byte("["))
	if isBatch {
		_, _ = decoder.Token() // This is the bracket.
	}
	// One more than the limit shows that the batch is too long, without decoding all of it.
	for decoder.More() && len(requests) <= maxBatch {
		var request graphQLRequest
		if decoder.Decode(&request) != nil || request.Query == "" {
			return nil, false
		}
		requests = append(requests, request)
	}
	return requests, isBatch
}

// anyMutation reports whether one of these texts is GraphQL with a mutation. A call that has one is a change,
// even on an ordinary route that says that it is none.
func anyMutation(texts []string) bool {
	room := maxDocumentBytes
	for _, text := range texts {
		if !strings.Contains(text, "mutation") {
			continue
		}
		room -= len(text)
		if room < 0 {
			return true // It is too long to parse, and a change that goes unreported is the worse mistake.
		}
		if doc, failure := parseDocument(text); failure == nil && doc.mutates() {
			return true
		}
	}
	return false
}

// queriesIn returns the texts in a body that a server could take for a GraphQL document.
func queriesIn(body []byte) (texts []string) {
	if !json.Valid(body) {
		for field := range formFields(body, "&") {
			if len(field.key) <= len("%71%75%65%72%79") && formDecoded(field.key) == "query" {
				texts = append(texts, formDecoded(field.value))
			}
		}
		return append(texts, string(body))
	}
	for key, rest := range jsonMembers(body) {
		if strings.EqualFold(key, "query") {
			texts = append(texts, scalarText(rest))
		}
	}
	return texts
}
