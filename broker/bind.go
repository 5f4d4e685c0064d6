package broker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A Bind ties a grant's calls to the session's end user. Each value in its maps is "user", or the name of one
// of the session's attributes. A run whose session lacks one is refused, and so is a run with no session.
type Bind struct {
	// Headers are sent with every call. The code cannot set them.
	Headers map[string]string
	// Params names path and query parameters that must equal the value. The broker fills in a "{name}" that
	// the code leaves in a path, and adds the query parameter on every route that lists it. A field with
	// that name in a JSON, form, multipart or GraphQL body must equal the value too.
	Params map[string]string
	// Claims are added to the token of a [JWT] credential.
	Claims map[string]string
}

// reservedClaims are those that a token's safety depends on. "sub" is not among them, so that it can be the user.
var reservedClaims = []string{"aud", "exp", "grant", "iat", "iss", "jti", "nbf", "request_id"}

// binding is a [Bind] with one run's values in place of their names.
type binding struct {
	headers, claims map[string]string
	params          boundParams
}

func (b *Bind) isZero() bool { return len(b.Headers)+len(b.Params)+len(b.Claims) == 0 }

// resolve returns a run's values, or a refusal that names the one which is missing.
func (b *Bind) resolve(grant string, use *Use) (_ binding, err error) {
	values := func(sources map[string]string) map[string]string {
		if len(sources) == 0 {
			return nil
		}
		resolved := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(sources)) {
			value, missing := boundValue(grant, sources[name], use)
			resolved[name] = value
			err = cmp.Or(err, missing)
		}
		return resolved
	}
	resolved := binding{headers: values(b.Headers), claims: values(b.Claims), params: values(b.Params)}
	return resolved, err
}

func boundValue(grant, source string, use *Use) (string, error) {
	value := use.Attributes[source]
	what := fmt.Sprintf("the attribute %q", source)
	if source == check.UserAttribute {
		value = use.User
		what = "a user"
	}
	if value == "" {
		return "", sandbox.Refuse(sandbox.ReasonPermission, "the grant %q needs a session that was opened with %s", grant, what)
	}
	if !check.IsPlainLine(value) {
		return "", sandbox.Refuse(sandbox.ReasonPermission, "the grant %q needs %s that is one line, with no space around it", grant, what)
	}
	return value, nil
}

// describe tells the code's author what to do about the bound parameters.
func (b *Bind) describe() string {
	if len(b.Params) == 0 {
		return ""
	}
	names := slices.Sorted(maps.Keys(b.Params))
	return fmt.Sprintf("These parameters are set for you: %s. In a path, write the name in braces as it stands, like {%s}. "+
		"Leave them out of a query.", strings.Join(names, ", "), names[0])
}

// checkBind validates the grant's Bind against its other settings and its routes.
func (g *Grant) checkBind(routes []*route) error {
	if !g.Bind.isZero() && !g.AllowInSessions {
		return errors.New("only a session has a user and attributes: set allow_in_sessions")
	}
	return cmp.Or(
		checkEach(g.Bind.Headers, "headers", g.checkBoundHeader),
		checkEach(g.Bind.Params, "params", func(name string) error { return checkBoundParam(name, routes) }),
		checkEach(g.Bind.Claims, "claims", g.checkBoundClaim),
	)
}

// checkEach validates the names and the values of one of a Bind's maps.
func checkEach(sources map[string]string, key string, checkName func(string) error) error {
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		err := checkName(name)
		if !check.IsAttributeName(sources[name]) {
			err = errors.New("write user, or the name of an attribute")
		}
		if err != nil {
			return atField(err, key, name)
		}
	}
	return nil
}

func (g *Grant) checkBoundHeader(name string) error {
	if err := checkHeader(name, "", g.Credential.header()); err != nil {
		return err
	}
	others := slices.Concat(requestHeaders, g.RequestHeaders, slices.Collect(maps.Keys(g.Headers)))
	for other := range g.Bind.Headers {
		if other != name && httpguts.ValidHeaderFieldName(other) {
			others = append(others, other)
		}
	}
	for _, other := range others {
		if looseName(other) == looseName(name) {
			return fmt.Errorf("the header %s is also set in another way, and a server could take one for the other", other)
		}
	}
	return nil
}

func (g *Grant) checkBoundClaim(name string) error {
	if _, isJWT := g.Credential.Minter.(claimsMinter); !isJWT {
		return errors.New("only a jwt credential has claims")
	}
	if name == "" || slices.Contains(reservedClaims, name) {
		return fmt.Errorf("the claim %q is the broker's own", name)
	}
	return nil
}

// checkBoundParam refuses routes through which the code could get round a bound parameter.
func checkBoundParam(name string, routes []*route) error {
	if looseName(name) == "" {
		return errors.New("it is not the name of a parameter")
	}
	used := false
	for _, r := range routes {
		used = used || r.GraphQL != nil || r.hasPathParameter(name) || slices.Contains(r.Query, name)
		if err := r.checkLookalikes(name); err != nil {
			return err
		}
		for i, s := range r.segments {
			if s.kind == literal || s.name != name {
				continue
			}
			if s.kind == tailParameter {
				return fmt.Errorf("{%s...} is several segments, so it cannot be bound", name)
			}
			for _, other := range routes {
				if unbound, found := other.reaches(r, i); found {
					return fmt.Errorf("%s has {%s} where %s has {%s}, so it would reach any value: use one name", other.Path, unbound, r.Path, name)
				}
			}
		}
	}
	if !used {
		return errors.New("no route has a path or query parameter of this name")
	}
	return nil
}

// checkLookalikes refuses a parameter that is not the bound one, but that a server could take for it.
func (r *route) checkLookalikes(bound string) error {
	names := slices.Clone(r.Query)
	for _, s := range r.segments {
		names = append(names, s.name)
	}
	for _, name := range names {
		if name != bound && mentions(name, bound) {
			return fmt.Errorf("%s %s has the parameter %q, which is not bound and could stand for this one", r.Method, r.Path, name)
		}
	}
	return nil
}

// reaches returns the name of r's parameter at the place of another route's segment, if the names differ and
// the two routes can agree up to there.
func (r *route) reaches(other *route, index int) (name string, found bool) {
	for i, s := range r.segments[:min(len(r.segments), index+1)] {
		theirs := other.segments[i]
		switch {
		case s.kind == tailParameter:
			return s.name, true
		case i == index:
			return s.name, s.kind != literal && s.name != theirs.name && s.overlaps(theirs)
		case !s.overlaps(theirs):
			return "", false
		}
	}
	return "", false
}

// overlaps reports whether some text fits both segments.
func (s segment) overlaps(other segment) bool {
	switch {
	case s.kind == literal:
		return other.fits(s.prefix)
	case other.kind == literal:
		return s.fits(other.prefix)
	}
	samePrefix := strings.HasPrefix(s.prefix, other.prefix) || strings.HasPrefix(other.prefix, s.prefix)
	sameSuffix := strings.HasSuffix(s.suffix, other.suffix) || strings.HasSuffix(other.suffix, s.suffix)
	return samePrefix && sameSuffix
}
