package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"mime"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// This file checks the headers and the body that the code wants to send.

const (
	maxHeaderValue = 1024
	defaultAccept  = "application/json, */*;q=0.8"
	userAgent      = "plimsoll"
)

// requestHeaders are those that any code may send.
var requestHeaders = []string{"accept", "accept-language", "content-type", "idempotency-key", "if-match", "if-none-match"}

// reservedHeaders cannot be granted to the code or fixed by the operator. They carry a credential, frame a
// message, choose its destination, or would let an answer be fetched in pieces too small to show an echoed
// credential.
var reservedHeaders = []string{
	"accept-encoding", "authorization", "connection", "content-encoding", "content-length", "cookie", "expect", "forwarded", "host",
	"proxy-authorization", "range", "te", "trailer", "transfer-encoding", "upgrade", "x-forwarded-host", "x-forwarded-prefix", "x-host",
}

// overrides are the names of the headers and parameters by which web frameworks let a request stand for
// another method or URL. Each would be a way around the routes.
var overrides = []string{
	"_method", "_httpmethod", "$httpmethod", "$method", "_url",
	"x_http_method", "x_http_method_override", "x_method_override", "x_original_url", "x_rewrite_url", "x_forwarded_uri",
}

// isOverride reports whether a server could read name as one of the overrides. It is as loose as PHP and Rack
// are: they drop brackets, and take dots, spaces and hyphens for underscores.
func isOverride(name string) bool {
	name = strings.TrimLeft(name, " []")
	if end := strings.IndexAny(name, "[]\x00"); end >= 0 {
		name = name[:end]
	}
	if len(name) >= 32 {
		return false
	}
	toUnderscore := func(r rune) rune {
		if strings.ContainsRune(". -", r) {
			return '_'
		}
		return r
	}
	return slices.Contains(overrides, strings.Map(toUnderscore, strings.ToLower(strings.TrimSpace(name))))
}

// checkHeader validates a header that an operator names in a grant. It may not be the one that carries the
// grant's credential.
func checkHeader(name, value, credentialHeader string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q is not a header's name", name)
	case slices.Contains(reservedHeaders, strings.ToLower(name)) || isOverride(name) || strings.EqualFold(name, credentialHeader):
		return fmt.Errorf("the header %s is the broker's own, or could change a call's route", name)
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("a header's value must be one line")
	}
	return nil
}

// header returns the headers to send to the API, except the credential.
func (g *activeGrant) header(req *apicall.Request) (http.Header, *apicall.Error) {
	header := http.Header{"User-Agent": {userAgent}, "Accept": {defaultAccept}}
	for name, value := range req.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !slices.Contains(g.requestHeaders, strings.ToLower(name)) {
			return nil, apicall.Fail(apicall.CodeRequest, "the header %.64q cannot be set, only %s: the credential is added for you",
				name, strings.Join(g.requestHeaders, ", "))
		}
		if len(value) > maxHeaderValue || !httpguts.ValidHeaderFieldValue(value) {
			return nil, apicall.Fail(apicall.CodeRequest, "the header %s must be one line of at most %d bytes", name, maxHeaderValue)
		}
		header.Set(name, value)
	}
	for name, value := range g.Headers {
		header.Set(name, value)
	}
	for name, value := range g.bound.headers {
		header.Set(name, value)
	}
	return header, nil
}

// setBody checks the body that the code gave, and sets the one to send, with its Content-Type.
func (o *outgoing) setBody(req *apicall.Request) *apicall.Error {
	if len(req.Body) == 0 {
		return o.buildBody(req)
	}
	// Checking a body takes time, so one that is then refused stays on the budget.
	size := int64(len(req.Body))
	if failure := o.budgets.spendBytes(size); failure != nil {
		_ = o.budgets.spendBytes(-size) // It was not checked, so smaller calls may still be made.
		return failure
	}
	if failure := o.buildBody(req); failure != nil {
		return failure
	}
	_ = o.budgets.spendBytes(-size) // What is sent is charged at each attempt.
	return nil
}

func (o *outgoing) buildBody(req *apicall.Request) (failure *apicall.Error) {
	contentType := o.header.Get("Content-Type")
	o.header.Del("Content-Type")
	switch {
	case req.Parts != nil:
		return o.setMultipart(req)
	case o.route.GraphQL != nil:
		return o.setGraphQL(req.Body)
	case len(req.Body) == 0:
		return nil
	case isReadMethod(req.Method):
		return apicall.Fail(apicall.CodeRequest, "a %s has no body", req.Method)
	}
	o.call.Changes = o.call.Changes || anyMutation(queriesIn(req.Body))
	contentType, failure = checkBody(contentType, req.Body, o.grant.bound.params)
	o.header.Set("Content-Type", contentType)
	o.body.addBytes(req.Body)
	return failure
}

// checkBody refuses a body that could change the call's route or its user, and returns the Content-Type to send.
// That type has no parameter but the charset, so that the API parses the body in the way that it was checked.
func checkBody(contentType string, body []byte, bound boundParams) (string, *apicall.Error) {
	isJSON := json.Valid(body)
	if contentType == "" {
		contentType = "application/octet-stream"
		if isJSON {
			contentType = "application/json"
		}
	}
	kind, parameters, err := mime.ParseMediaType(contentType)
	charset := strings.ToLower(parameters["charset"])
	saysJSON := strings.Contains(kind, "json")
	// Servers guess at types, so a body that does not say that it is JSON may be read as a form.
	mayBeForm := !saysJSON || strings.Contains(kind, "form")
	switch {
	case strings.Contains(kind, "multipart"):
		return "", apicall.Fail(apicall.CodeRequest, "a multipart body cannot be sent as it is: give the option files, on a route that takes files")
	case err != nil || charset != "" && charset != "utf-8":
		return "", apicall.Fail(apicall.CodeRequest, "the content type %.100q cannot be sent: it must be one type, in UTF-8", contentType)
	case saysJSON && !isJSON:
		return "", apicall.Fail(apicall.CodeRequest, "the body is not the JSON that its content type says")
	case isJSON && jsonOverrides(body) || mayBeForm && formOverrides(body):
		return "", apicall.Fail(apicall.CodeRequest, "the body has a key such as _method, which could change the call's method or URL")
	case charset != "":
		kind += "; charset=utf-8"
	}
	return kind, bound.checkBody(body, mayBeForm, strings.Contains(kind, "urlencoded"))
}

// jsonOverrides reports whether a JSON body has an override among its top-level keys.
func jsonOverrides(body []byte) bool {
	var object map[string]ignored
	_ = json.Unmarshal(body, &object) // Only an object has keys.
	for key := range object {
		if isOverride(key) {
			return true
		}
	}
	return false
}

// ignored takes any JSON value without decoding it.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// formOverrides reports whether a body, read as a form, has an override among its keys.
func formOverrides(body []byte) bool {
	for field := range formFields(body, "&;") {
		if field.hasValue && isOverride(formDecoded(field.key)) {
			return true
		}
	}
	return false
}

// A formField is one of a form's fields, not yet decoded.
type formField struct {
	key, value []byte
	hasValue   bool
}

// formFields yields the fields of a body that is read as a form. It is as lenient as any server.
func formFields(body []byte, separators string) iter.Seq[formField] {
	return func(yield func(formField) bool) {
		for pair := range bytes.FieldsFuncSeq(body, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			key, value, hasValue := bytes.Cut(pair, []byte("="))
			if len(key) > 0 && !yield(formField{key, value, hasValue}) {
				return
			}
		}
	}
}

func formDecoded(text []byte) string {
	return string(percentDecoded(bytes.ReplaceAll(text, []byte("+"), []byte(" "))))
}
