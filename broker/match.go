package broker

import (
	"net/url"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// This file matches the path that the code asked for against a route, and builds the path to send.

const maxTargetBytes = 8 << 10

// A target is the path and query that the code asked for. What is sent is never this
// text: it is built again from the route and from the values that were checked.
type target struct {
	segments []string // Decoded once.
	query    string
}

func parseTarget(text string) (target, *apicall.Error) {
	if len(text) > maxTargetBytes {
		return target{}, apicall.Fail(apicall.CodeRequest, "the path has %d bytes, past the limit of %d", len(text), maxTargetBytes)
	}
	path, query, _ := strings.Cut(text, "?")
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") {
		return target{}, apicall.Fail(apicall.CodeRoute, `there is no network: call a granted route by its path, which starts with "/"`)
	}
	if strings.Contains(text, "#") {
		return target{}, apicall.Fail(apicall.CodeRequest, `the path has a "#": in a query value, write %%23`)
	}
	t := target{segments: strings.Split(path[1:], "/"), query: query}
	for i, raw := range t.segments {
		var err error
		t.segments[i], err = url.PathUnescape(raw)
		if err != nil {
			return target{}, apicall.Fail(apicall.CodeRequest, `the path has a "%%" that is not an escape`)
		}
	}
	return t, nil
}

// fits reports whether the segments have the route's form, whatever its parameters hold.
func (r *route) fits(segments []string) bool {
	last := len(r.segments) - 1
	tooFew := len(segments) < len(r.segments)
	tooMany := len(segments) > len(r.segments) && r.segments[last].kind != tailParameter
	if tooFew || tooMany {
		return false
	}
	for i, text := range segments {
		if !r.segments[min(i, last)].fits(text) {
			return false
		}
	}
	return true
}

// fits reports whether text has the segment's form. A parameter cannot be empty.
func (s segment) fits(text string) bool {
	if s.kind == literal {
		return text == s.prefix
	}
	return len(text) > len(s.prefix)+len(s.suffix) && strings.HasPrefix(text, s.prefix) && strings.HasSuffix(text, s.suffix)
}

// build returns the path and query to send, for a target that fits the route. It fails if a path parameter is
// unsafe, a query parameter is not granted, or either differs from its bound value.
func (r *route) build(t target, bound boundParams) (string, *apicall.Error) {
	path, failure := r.buildPath(t.segments, bound)
	if failure != nil {
		return "", failure
	}
	query, failure := r.buildQuery(t.query, bound)
	if query == "" {
		return path, failure
	}
	return path + "?" + query, failure
}

func (r *route) buildPath(segments []string, bound boundParams) (string, *apicall.Error) {
	var out strings.Builder
	for i, text := range segments {
		s := r.segments[min(i, len(r.segments)-1)]
		out.WriteString("/" + s.prefix)
		if s.kind == literal {
			continue
		}
		value, failure := bound.fill(s.name, text[len(s.prefix):len(text)-len(s.suffix)])
		if failure != nil {
			return "", failure
		}
		if !s.rule.allows(value) {
			return "", apicall.Fail(apicall.CodeRoute, "%.100q cannot be a parameter of %s %s, since it could change the route: "+
				"{%s} %s", value, r.Method, r.Path, s.name, s.rule.hint)
		}
		out.WriteString(strings.ReplaceAll(escape(value), "%40", "@") + s.suffix)
	}
	return out.String(), nil
}

func (r *route) buildQuery(query string, bound boundParams) (string, *apicall.Error) {
	var pairs []string
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, hasValue := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		if nameErr != nil || valueErr != nil || strings.ContainsRune(value, 0) {
			return "", apicall.Fail(apicall.CodeRequest, `the query has a NUL, or a "%%" that is not an escape`)
		}
		if !slices.Contains(r.Query, name) {
			return "", apicall.Fail(apicall.CodeRoute, "the query parameter %.100q is not granted: the route is %s", name, r)
		}
		if _, isBound := bound[name]; isBound {
			if _, failure := bound.fill(name, value); failure != nil {
				return "", failure
			}
			continue
		}
		pair = escape(name)
		if hasValue {
			pair += "=" + escape(value)
		}
		pairs = append(pairs, pair)
	}
	// A bound parameter is always sent, since without its filter a list would have every tenant's rows. It
	// goes first, because servers drop the parameters past a limit.
	var filters []string
	for _, name := range r.Query {
		if value, isBound := bound[name]; isBound {
			filters = append(filters, escape(name)+"="+escape(value))
		}
	}
	return strings.Join(append(filters, pairs...), "&"), nil
}

// escape percent-encodes all but the unreserved characters, so that the result means the same in a path and in
// a query.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
