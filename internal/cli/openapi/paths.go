package openapi

import (
	"slices"
	"strings"
)

// template splits a path into the names of its parameters and the literal text around them. There is one more
// literal than there are names.
func template(path string) (literals, names []string) {
	for {
		before, afterBrace, _ := strings.Cut(path, "{")
		name, after, closed := strings.Cut(afterBrace, "}")
		if !closed {
			return append(literals, path), names
		}
		literals = append(literals, before)
		names = append(names, name)
		path = after
	}
}

// shape is a path without the names of its parameters.
func shape(path string) string {
	literals, _ := template(path)
	return strings.Join(literals, "{}")
}

// routePath returns an operation's path as a route's, with its parameters renamed as the broker requires.
func routePath(path string, parameters []object, all []operation) string {
	literals, names := template(path)
	var route strings.Builder
	for i, name := range names {
		safe := routeName(name)
		if strings.HasSuffix(path, "/{"+name+"}") && i == len(names)-1 && spansSegments(path, name, parameters, all) {
			safe += "..."
		}
		route.WriteString(literals[i] + "{" + safe + "}")
	}
	return route.String() + literals[len(names)]
}

// routeName returns a parameter's name as a route can have it.
func routeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || isWord(r) {
			return r
		}
		return '_'
	}, name)
}

// spansSegments reports whether a path's last parameter may hold slashes. GitHub marks those with
// x-multi-segment. The mark is ignored if the route would then also reach operations with longer paths.
func spansSegments(path, name string, parameters []object, all []operation) bool {
	marked := slices.ContainsFunc(parameters, func(p object) bool {
		return p["in"] == "path" && p["name"] == name && p.flag("x-multi-segment")
	})
	if !marked {
		return false
	}
	own := segments(path)
	return !slices.ContainsFunc(all, func(op operation) bool {
		other := segments(op.path)
		return len(other) > len(own) && covers(own, other[:len(own)])
	})
}

func segments(path string) []string { return strings.Split(shape(path), "/") }

// covers says whether every path of the template other also fits the template own.
func covers(own, other []string) bool {
	return slices.EqualFunc(own, other, func(own, other string) bool {
		prefix, suffix, varies := strings.Cut(own, "{}")
		if own == other {
			return true
		}
		return varies && len(other) > len(prefix)+len(suffix) && strings.HasPrefix(other, prefix) && strings.HasSuffix(other, suffix)
	})
}

// noteOverlaps warns of each route that also matches an operation which was not chosen, as /users/{id} matches
// /users/export.
func (im *importer) noteOverlaps(calls []*call, all []operation) {
	granted := map[string]bool{}
	own := make([][]string, len(calls))
	for i, c := range calls {
		granted[c.method+c.path] = true
		own[i] = segments(c.path)
	}
	for _, op := range all {
		if granted[op.method+op.path] {
			continue
		}
		other := segments(op.path)
		for i, c := range calls {
			if c.method == op.method && covers(own[i], other) {
				im.note("warning: %s %s also lets through %s, which is not among the imported operations", c.method, c.route.Path, op)
				break
			}
		}
	}
}
