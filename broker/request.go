package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

const maxHeaderValue = 1024

// requestHeaders are those that any code may send.
var requestHeaders = []string{"accept", "accept-language", "content-type", "idempotency-key", "if-match", "if-none-match"}

// reservedHeaders are the broker's alone. They frame a message, choose its destination, or
// would let an answer be fetched in pieces too small to show an echoed credential.
var reservedHeaders = []string{
	"accept-encoding", "authorization", "connection", "content-encoding", "content-length", "cookie", "expect", "forwarded", "host",
	"proxy-authorization", "range", "te", "trailer", "transfer-encoding", "upgrade", "x-forwarded-host", "x-forwarded-prefix", "x-host",
}

// overrides are the names by which frameworks let a request claim another method or URL.
var overrides = []string{
	"_method", "_httpmethod", "$httpmethod", "$method", "_url",
	"x_http_method", "x_http_method_override", "x_method_override", "x_original_url", "x_rewrite_url", "x_forwarded_uri",
}

// isOverride reads a name as loosely as PHP and Rack do.
func isOverride(name string) bool {
	name = strings.TrimLeft(name, " []")
	if end := strings.IndexAny(name, "[]\x00"); end >= 0 {
		name = name[:end]
	}
	return len(name) < 32 && slices.Contains(overrides, strings.Map(func(r rune) rune {
		if strings.ContainsRune(". -", r) {
			return '_'
		}
		return r
	}, strings.ToLower(strings.TrimSpace(name))))
}

// checkHeader is for the headers that an operator names.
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

// header builds the upstream's headers from nothing, apart from the credential.
func (g *grant) header(req *apicall.Request) (http.Header, *apicall.Error) {
	header := http.Header{"User-Agent": {"plimsoll"}, "Accept": {"application/json, */*;q=0.8"}}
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
	if len(req.Body) == 0 {
		header.Del("Content-Type")
		return header, nil
	}
	if reads(req.Method) {
		return nil, apicall.Fail(apicall.CodeRequest, "a %s has no body", req.Method)
	}
	contentType, failure := checkBody(header.Get("Content-Type"), req.Body)
	header.Set("Content-Type", contentType)
	return header, failure
}

// checkBody returns the type to send, which says no more than was checked.
func checkBody(contentType string, body []byte) (string, *apicall.Error) {
	isJSON := json.Valid(body)
	if contentType == "" {
		if contentType = "application/octet-stream"; isJSON {
			contentType = "application/json"
		}
	}
	kind, parameters, err := mime.ParseMediaType(contentType)
	charset := strings.ToLower(parameters["charset"])
	saysJSON := strings.Contains(kind, "json")
	switch {
	case err != nil || strings.Contains(kind, "multipart") || charset != "" && charset != "utf-8":
		return "", apicall.Fail(apicall.CodeRequest, "the content type %.100q cannot be sent: it must be one type, in UTF-8, and not multipart", contentType)
	case saysJSON && !isJSON:
		return "", apicall.Fail(apicall.CodeRequest, "the body is not the JSON that its content type says")
	case isJSON && jsonOverrides(body) || (!saysJSON || strings.Contains(kind, "form")) && formOverrides(body):
		return "", apicall.Fail(apicall.CodeRequest, "the body has a key such as _method, which could change the call's method or URL")
	case charset != "":
		return kind + "; charset=utf-8", nil
	}
	return kind, nil
}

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

type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// formOverrides is asked of any body that is not JSON, since servers guess at types.
func formOverrides(body []byte) bool {
	for pair := range bytes.FieldsFuncSeq(body, func(r rune) bool { return r == '&' || r == ';' }) {
		key, _, hasValue := bytes.Cut(pair, []byte("="))
		if hasValue && isOverride(string(percentDecoded(bytes.ReplaceAll(key, []byte("+"), []byte(" "))))) {
			return true
		}
	}
	return false
}
