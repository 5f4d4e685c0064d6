package broker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
	// Query names the only query parameters that a call may have.
	Query []string
	// Params says, by name, which of the path's parameters take other values than the default.
	Params map[string]Param
	// Multipart lets the code upload fields and files, as a multipart/form-data body that the broker builds.
	Multipart bool
	// Redirects lists the origins, such as "https://files.example.com" or "https://*.example.com", to which
	// the broker follows the API's redirects. Neither the credential nor any other header of the grant's goes along.
	Redirects []string
	// GraphQL, if set, makes this POST route a GraphQL endpoint that takes only these operations.
	GraphQL *GraphQL
	// Approval makes each call wait until the application has approved it. Only a cell that can pause can
	// make such a call.
	Approval bool
	// Limits apply to this route's calls, on top of the grant's.
	Limits Limits
	// Changes says whether a call changes something. Nil means all but GET and HEAD do.
	// Such a call is never retried, and is reported when its cell fails.
	Changes *bool
}

// Check returns an error if a grant could not have this route.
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
	if r.Multipart {
		text += " (takes files)"
	}
	if r.Approval {
		text += " (needs approval)"
	}
	if r.GraphQL != nil {
		text += " (" + r.GraphQL.describe() + ")"
	}
	return text
}

// route is a checked Route.
type route struct {
	Route
	segments  []segment
	changes   bool
	redirects []redirectOrigin
}

// A segment is the part of a path template between two slashes. Prefix and suffix are the literal text around
// its parameter. A segment with no parameter has all its text in prefix.
type segment struct {
	kind           segmentKind
	prefix, suffix string
	// name and rule are those of the parameter.
	name string
	rule valueRule
}

// A segmentKind says how much of a segment is a parameter. Where two routes fit a call, the lower kind wins.
type segmentKind int

const (
	literal        segmentKind = iota // orders
	partParameter                     // {id}.json
	wholeParameter                    // {id}
	tailParameter                     // {path...}
)

// literalMarks is the punctuation that a template may have outside its parameters.
const literalMarks = "-._~:@$,=+!*'()"

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// compile checks the route and parses its path.
func (r Route) compile() (*route, error) {
	r.Method = strings.ToUpper(strings.TrimSpace(r.Method))
	r.Query = slices.Clone(r.Query)
	if !slices.Contains(methods, r.Method) {
		return nil, atField(fmt.Errorf("%q is not one of %s", r.Method, strings.Join(methods, ", ")), "method")
	}
	compiled := &route{Route: r, changes: !isReadMethod(r.Method)}
	if r.Changes != nil {
		compiled.changes = *r.Changes
	}
	var err error
	compiled.segments, err = parseTemplate(r.Path)
	if err != nil {
		return nil, atField(fmt.Errorf("%q: %w", r.Path, err), "path")
	}
	for _, name := range r.Query {
		switch {
		case name == "" || strings.ContainsAny(name, "&=?#") || strings.ContainsFunc(name, unicode.IsControl):
			return nil, atField(fmt.Errorf("%q is not the name of a query parameter", name), "query")
		case isOverride(name):
			return nil, atField(fmt.Errorf("%q would let a call change its method or its URL", name), "query")
		}
	}
	if r.Multipart && isReadMethod(r.Method) {
		return nil, atField(fmt.Errorf("a %s has no body", r.Method), "multipart")
	}
	compiled.redirects, err = parseRedirects(r.Redirects)
	return compiled, cmp.Or(
		atField(err, "redirects"),
		atField(compiled.compileParams(), "params"),
		atField(r.checkGraphQL(), "graphql"),
		atField(r.Limits.check(), "limits"),
	)
}

// compileParams gives each of the path's parameters its rule.
func (r *route) compileParams() error {
	for _, name := range slices.Sorted(maps.Keys(r.Params)) {
		if !r.hasPathParameter(name) {
			return atField(fmt.Errorf("the path has no {%s}, and a query parameter takes any value", name), name)
		}
	}
	for i, s := range r.segments {
		if s.kind == literal {
			continue
		}
		rule, err := r.Params[s.name].compile()
		if err != nil {
			return atField(err, s.name)
		}
		r.segments[i].rule = rule
	}
	return nil
}

func (r *route) hasPathParameter(name string) bool {
	return slices.ContainsFunc(r.segments, func(s segment) bool { return s.kind != literal && s.name == name })
}

func isReadMethod(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func parseTemplate(path string) ([]segment, error) {
	relative, rooted := strings.CutPrefix(path, "/")
	if !rooted {
		return nil, errors.New(`a path starts with "/"`)
	}
	if strings.Contains(path, "?") {
		return nil, errors.New("list the query's parameters under query")
	}
	parts := strings.Split(relative, "/")
	segments := make([]segment, len(parts))
	for i, part := range parts {
		s, err := parseSegment(part)
		if err != nil {
			return nil, err
		}
		if i < len(parts)-1 && (part == "" || s.kind == tailParameter) {
			return nil, errors.New("only the last segment can be empty, or a {name...}")
		}
		segments[i] = s
	}
	return segments, nil
}

func parseSegment(part string) (segment, error) {
	prefix, afterBrace, opened := strings.Cut(part, "{")
	name, suffix, closed := strings.Cut(afterBrace, "}")
	badParameter := opened && (!closed || !isName(strings.TrimSuffix(name, "...")))
	// Other routers write a parameter as *, ** or :id. Taken as a literal, it would never match.
	foreignSyntax := part == "*" || part == "**" || !opened && strings.HasPrefix(part, ":")
	s := segment{prefix: prefix, suffix: suffix, name: strings.TrimSuffix(name, "...")}
	switch {
	case badParameter || strings.ContainsAny(prefix+suffix, "{}"):
		return s, errors.New("a segment can hold one parameter, written like {id}")
	case !onlyAlphanumericOr(prefix+suffix, literalMarks):
		return s, fmt.Errorf("a literal has only letters, digits and %s", literalMarks)
	case foreignSyntax:
		return s, errors.New("write a parameter like {id}, or {rest...} for several segments")
	case part != "" && strings.Trim(part, ".") == "":
		return s, errors.New("it has a dot segment")
	case !opened:
		s.kind = literal
	case strings.HasSuffix(name, "..."):
		s.kind = tailParameter
		if prefix+suffix != "" {
			return s, errors.New("a {name...} is a whole segment")
		}
	case prefix+suffix == "":
		s.kind = wholeParameter
	default:
		s.kind = partParameter
	}
	return s, nil
}

// shape returns a key that is equal for two routes with the same method and path, whatever their parameters
// are named.
func (r *route) shape() string {
	shape := r.Method
	for _, s := range r.segments {
		shape += fmt.Sprintf("/%s{%d}%s", s.prefix, s.kind, s.suffix)
	}
	return shape
}

// byPrecedence orders routes so that the more literal comes first, comparing their segments from the left.
func byPrecedence(a, b *route) int {
	return slices.CompareFunc(a.segments, b.segments, func(x, y segment) int {
		if x.kind != y.kind {
			return int(x.kind - y.kind)
		}
		return len(y.prefix+y.suffix) - len(x.prefix+x.suffix)
	})
}
