package broker

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
)

// This file matches the path that the code asked for against a route, and builds the path to send.

const (
	maxTargetBytes = 8 << 10
	// parameterMarks is the only ASCII punctuation that a path parameter may hold. No common server reads any
	// of it as part of a path's structure.
	parameterMarks = "-_.~@+=,'| "
)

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
// unsafe, or a query parameter is not granted.
func (r *route) build(t target) (string, *apicall.Error) {
	var out strings.Builder
	for i, text := range t.segments {
		s := r.segments[min(i, len(r.segments)-1)]
		out.WriteString("/" + s.prefix)
		if s.kind == literal {
			continue
		}
		value := text[len(s.prefix) : len(text)-len(s.suffix)]
		if !safeParameter(value) {
			return "", apicall.Fail(apicall.CodeRoute, "%.100q cannot be a parameter of %s %s, since it could change the route: "+
				"a parameter has letters, digits and %q, and ends in neither a dot nor a space", value, r.Method, r.Path, parameterMarks)
		}
		out.WriteString(strings.ReplaceAll(escape(value), "%40", "@") + s.suffix)
	}
	separator := "?"
	for pair := range strings.SplitSeq(t.query, "&") {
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
		out.WriteString(separator + escape(name))
		separator = "&"
		if hasValue {
			out.WriteString("=" + escape(value))
		}
	}
	return out.String(), nil
}

// escape percent-encodes all but the unreserved characters, so that the result means the same in a path and in
// a query.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// safeParameter reports whether a value can stand in a path without any server taking it for another route.
// The value must not be empty.
func safeParameter(value string) bool {
	// Some servers trim dots and spaces, which could leave a dot segment or nothing.
	if !utf8.ValidString(value) || strings.TrimRight(value, ". ") != value || value[0] == ' ' {
		return false
	}
	var previous rune
	for _, r := range value {
		// Persian words and emoji hold joiners, but only ever after a character outside ASCII.
		isJoiner := unicode.Is(unicode.Join_Control, r) && previous >= utf8.RuneSelf
		if !isJoiner && !safeRune(r) {
			return false
		}
		previous = r
	}
	return true
}

func safeRune(r rune) bool {
	if r < utf8.RuneSelf {
		return alphanumeric(r) || strings.ContainsRune(parameterMarks, r)
	}
	if !wordLike(r) {
		return false
	}
	// The normal form must be safe too: a server that normalises would read "℀" as "a/c".
	normalized := norm.NFKC.String(string(r))
	return !strings.ContainsFunc(normalized, func(r rune) bool { return !wordLike(r) })
}

// wordLike reports whether r is a letter, an accent, a digit or a symbol such as an emoji.
func wordLike(r rune) bool {
	skinTone := 0x1F3FB <= r && r <= 0x1F3FF
	return r != utf8.RuneError && unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.So) || skinTone
}
