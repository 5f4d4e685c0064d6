package broker

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

// A Route is one method on one path template.
type Route struct {
	// Method is GET, HEAD, POST, PUT, PATCH or DELETE, in any case.
	Method string
	// Path's segments are each literal, or hold one {name} with an optional literal before
	// and after. The last may be {name...}, which stands for one or more segments.
	Path string
	// Query names the parameters that a call may have.
	Query  []string
	Limits Limits
	// Changes says whether a call changes something. Nil means all but GET and HEAD do.
	// Such a call is never retried, and is reported when its cell fails.
	Changes *bool
}

// Check reports what is wrong with the route.
func (r Route) Check() error {
	_, err := r.compile()
	return err
}

// String returns the route as a caller sees it, like "GET /orders?status&page".
func (r Route) String() string {
	text := strings.ToUpper(r.Method) + " " + r.Path
	if len(r.Query) > 0 {
		text += "?" + strings.Join(r.Query, "&")
	}
	return text
}

// route is a checked Route.
type route struct {
	Route
	segments []segment
	changes  bool
}

// A literal segment is all in prefix.
type segment struct {
	kind           segmentKind
	prefix, suffix string
}

// The kinds are in order of precedence.
type segmentKind int

const (
	literal segmentKind = iota
	partParameter
	wholeParameter
	restParameter
)

const literalMarks = "-._~:@$,=+!*'()"

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

func (r Route) compile() (*route, error) {
	r.Method, r.Query = strings.ToUpper(strings.TrimSpace(r.Method)), slices.Clone(r.Query)
	if !slices.Contains(methods, r.Method) {
		return nil, at(fmt.Errorf("%q is not one of %s", r.Method, strings.Join(methods, ", ")), "method")
	}
	compiled := &route{Route: r, changes: !reads(r.Method)}
	if r.Changes != nil {
		compiled.changes = *r.Changes
	}
	var err error
	if compiled.segments, err = parseTemplate(r.Path); err != nil {
		return nil, at(fmt.Errorf("%q: %w", r.Path, err), "path")
	}
	for _, name := range r.Query {
		switch {
		case name == "" || strings.ContainsAny(name, "&=?#") || strings.ContainsFunc(name, unicode.IsControl):
			return nil, at(fmt.Errorf("%q is not the name of a query parameter", name), "query")
		case isOverride(name):
			return nil, at(fmt.Errorf("%q would let a call change its method or its URL", name), "query")
		}
	}
	return compiled, at(r.Limits.check(), "limits")
}

func reads(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func parseTemplate(path string) ([]segment, error) {
	rest, rooted := strings.CutPrefix(path, "/")
	if !rooted {
		return nil, errors.New(`a path starts with "/"`)
	}
	if strings.Contains(path, "?") {
		return nil, errors.New("list the query's parameters under query")
	}
	parts := strings.Split(rest, "/")
	segments := make([]segment, len(parts))
	for i, part := range parts {
		s, err := parseSegment(part)
		if err != nil {
			return nil, err
		}
		if i < len(parts)-1 && (part == "" || s.kind == restParameter) {
			return nil, errors.New("only the last segment can be empty, or a {name...}")
		}
		segments[i] = s
	}
	return segments, nil
}

func parseSegment(part string) (segment, error) {
	prefix, rest, opened := strings.Cut(part, "{")
	name, suffix, closed := strings.Cut(rest, "}")
	s := segment{prefix: prefix, suffix: suffix}
	switch {
	case opened && (!closed || !isName(strings.TrimSuffix(name, "..."))) || strings.ContainsAny(prefix+suffix, "{}"):
		return s, errors.New("a segment can hold one parameter, written like {id}")
	case !only(prefix+suffix, literalMarks):
		return s, fmt.Errorf("a literal has only letters, digits and %s", literalMarks)
	case part == "*" || part == "**" || !opened && strings.HasPrefix(part, ":"):
		return s, errors.New("write a parameter like {id}, or {rest...} for several segments")
	case part != "" && strings.Trim(part, ".") == "":
		return s, errors.New("it has a dot segment")
	case !opened:
	case strings.HasSuffix(name, "..."):
		if s.kind = restParameter; prefix+suffix != "" {
			return s, errors.New("a {name...} is a whole segment")
		}
	case prefix+suffix == "":
		s.kind = wholeParameter
	default:
		s.kind = partParameter
	}
	return s, nil
}

// shape is the same for two routes that match the same calls.
func (r *route) shape() string { return fmt.Sprint(r.Method, r.segments) }

// byPrecedence puts first the route that is more literal, from the left.
func byPrecedence(a, b *route) int {
	return slices.CompareFunc(a.segments, b.segments, func(x, y segment) int {
		if x.kind != y.kind {
			return int(x.kind - y.kind)
		}
		return len(y.prefix+y.suffix) - len(x.prefix+x.suffix)
	})
}
