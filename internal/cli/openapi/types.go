package openapi

import (
	"fmt"
	"slices"
	"strings"
)

// Bounds on one type. Past any of them it becomes wider, never wrong.
const (
	maxWork    = 64 << 10 // in bytes written, plus visitCost for each schema
	visitCost  = 16
	maxNesting = 32
	maxEnum    = 32
	// The compiler multiplies out an intersection of unions, and gives up on a large one.
	maxProduct = 256
)

// tsType is a TypeScript type, as the members of a union.
type tsType struct {
	members []string
	// width is how many members it has once intersections are multiplied out.
	width int
}

func single(text string) tsType { return tsType{[]string{text}, 1} }

func (t tsType) String() string { return strings.Join(t.members, " | ") }

func (t tsType) is(text string) bool { return len(t.members) == 1 && t.members[0] == text }

func (t tsType) operand() string {
	if len(t.members) > 1 || strings.Contains(t.members[0], " & ") {
		return "(" + t.String() + ")"
	}
	return t.String()
}

func union(types ...tsType) (all tsType) {
	seen := map[string]bool{}
	for _, t := range types {
		all.width += t.width
		for _, member := range t.members {
			if !seen[member] {
				seen[member], all.members = true, append(all.members, member)
			}
		}
	}
	if len(all.members) == 0 || seen["unknown"] {
		return single("unknown")
	}
	return all
}

func intersection(types []tsType) tsType {
	types = slices.DeleteFunc(types, func(t tsType) bool { return t.is("unknown") })
	if exact := slices.DeleteFunc(slices.Clone(types), func(t tsType) bool { return t.is("object") }); len(exact) > 0 {
		types = exact
	}
	var operands []string
	width := 1
	for _, t := range types {
		if len(operands) == 0 || width*t.width <= maxProduct && !slices.Contains(operands, t.operand()) {
			operands, width = append(operands, t.operand()), width*t.width
		}
	}
	if len(operands) < 2 {
		return union(types[:len(operands)]...)
	}
	return tsType{[]string{strings.Join(operands, " & ")}, width}
}

// alias is a schema that is declared once and then used by name.
type alias struct {
	name, ref, text string
	// depth is the most that any use wants, and written what text has.
	depth, written int
}

// typeWriter turns schemas into types.
type typeWriter struct {
	*importer
	byRef   map[string]*alias
	taken   map[string]bool
	aliases []*alias
	work    int
}

// place is where in a type a schema stands.
type place struct {
	// depth is how many more levels of objects to spell out.
	depth, nesting int
	// inline is set where a name will not do: at the top of an alias, where the compiler
	// refuses a cycle, and in an intersection, whose width must be known.
	inline bool
	// open has the $refs that are being written inline.
	open   []string
	prefix string
}

func (p place) inside(levels int) place {
	p.depth, p.inline = p.depth-levels, false
	return p
}

// use gives a type for a signature, which stands outside the namespace.
func (w *typeWriter) use(schema any, depth int) tsType {
	w.work = 0
	return w.write(schema, place{depth: depth, prefix: namespace(w.Name) + "."})
}

// declareAliases writes the aliases in use, unless they need more than room bytes.
func (w *typeWriter) declareAliases(room int) (lines []string, fits bool) {
	for again := true; again; {
		again = false
		for i := 0; i < len(w.aliases); i++ { //nolint:intrange // Writing one adds others.
			a := w.aliases[i]
			if a.written == a.depth {
				continue
			}
			room += len(a.text)
			w.work, a.written, again = 0, a.depth, true
			a.text = fmt.Sprintf("type %s = %s;", a.name, w.follow(a.ref, place{depth: a.depth, inline: true}))
			if room -= len(a.text); room < 0 {
				return nil, false
			}
		}
	}
	for _, a := range w.aliases {
		lines = append(lines, a.text)
	}
	return lines, true
}

func (w *typeWriter) follow(ref string, at place) tsType {
	target, err := w.lookUp(ref)
	if err != nil {
		w.note("a type is unknown: %v", err)
		return single("unknown")
	}
	schema := asObject(target)
	simple := schema["properties"] == nil && schema["enum"] == nil && schema["items"] == nil && schema["type"] != nil && schema["type"] != "object"
	if !at.inline && at.depth > 0 && !simple {
		return single(at.prefix + w.aliasFor(ref, at.depth))
	}
	if slices.Contains(at.open, ref) {
		return single("unknown")
	}
	at.open = append(slices.Clip(at.open), ref)
	return w.write(target, at)
}

func (w *typeWriter) aliasFor(ref string, depth int) string {
	a := w.byRef[ref]
	if a == nil {
		// A capital keeps the name clear of every keyword.
		var base string
		for word := range strings.FieldsFuncSeq(fmt.Sprintf("%.64s", ref[strings.LastIndex(ref, "/")+1:]), func(r rune) bool { return !isWord(r) || r == '_' }) {
			base += strings.ToUpper(word[:1]) + word[1:]
		}
		a = &alias{name: identifier(base), ref: ref}
		if w.taken[a.name] {
			a.name = fmt.Sprintf("%s$%d", a.name, len(w.aliases))
		}
		w.taken[a.name], w.byRef[ref], w.aliases = true, a, append(w.aliases, a)
	}
	a.depth = max(a.depth, depth)
	return a.name
}

func (w *typeWriter) spend(work int) (allowed bool) {
	w.work += work
	return w.work <= maxWork
}

func (w *typeWriter) write(value any, at place) tsType {
	schema := asObject(value)
	if at.nesting++; value == false {
		return single("never")
	}
	if !w.spend(visitCost) || at.nesting > maxNesting {
		return single("unknown")
	}
	ref, all := schema.text("$ref"), schema.list("allOf")
	choices := slices.DeleteFunc([][]any{schema.list("oneOf"), schema.list("anyOf")}, func(list []any) bool { return len(list) == 0 })
	parts := []tsType{w.own(schema, at)}
	count := len(all) + len(choices)
	for _, present := range []bool{ref != "", !parts[0].is("unknown") && !parts[0].is("object")} {
		if present {
			count++
		}
	}
	at.inline = at.inline || count > 1
	if ref != "" {
		parts = append(parts, w.follow(ref, at))
	}
	parts = append(parts, w.each(all, at)...)
	for _, list := range choices {
		parts = append(parts, union(w.each(list, at)...))
	}
	if schema.flag("nullable") {
		return union(intersection(parts), single("null"))
	}
	return intersection(parts)
}

func (w *typeWriter) each(schemas []any, at place) (types []tsType) {
	for _, schema := range schemas {
		if w.work > maxWork {
			return append(types, single("unknown"))
		}
		types = append(types, w.write(schema, at))
	}
	return types
}

// kindsOf gives the JSON types that a schema names or implies.
func kindsOf(schema object) []string {
	switch {
	case schema.text("type") != "":
		return []string{schema.text("type")}
	case schema["type"] != nil:
		kinds := schema.list("type")
		return object{"type": kinds[:min(len(kinds), 7)]}.texts("type")
	case schema["properties"] != nil || schema["additionalProperties"] != nil:
		return []string{"object"}
	case schema["items"] != nil:
		return []string{"array"}
	}
	return nil
}

// own is the type of a schema without the schemas that it combines.
func (w *typeWriter) own(schema object, at place) tsType {
	values := schema.list("enum")
	if value, ok := schema["const"]; ok {
		values = []any{value}
	}
	if t, ok := w.enum(values); ok {
		return t
	}
	var types []tsType
	for _, kind := range kindsOf(schema) {
		switch kind {
		case "string", "number", "boolean", "null":
		case "integer":
			kind = "number"
		case "object":
			kind = w.object(schema, at)
		case "array":
			if kind = "unknown[]"; schema["prefixItems"] == nil {
				kind = w.write(schema["items"], at.inside(0)).operand() + "[]"
			}
		default:
			kind = "unknown"
		}
		types = append(types, single(kind))
	}
	return union(types...)
}

func (w *typeWriter) enum(values []any) (_ tsType, ok bool) {
	if len(values) == 0 || len(values) > maxEnum {
		return tsType{}, false
	}
	var types []tsType
	for _, value := range values {
		switch value.(type) {
		case map[string]any, []any:
			return tsType{}, false
		}
		text, ok := literal(value)
		if !ok || !w.spend(len(text)) || w.host.MatchString(text) {
			return tsType{}, false
		}
		types = append(types, single(text))
	}
	return union(types...), true
}

func (w *typeWriter) object(schema object, at place) string {
	properties := schema.object("properties")
	if at.depth <= 0 || !w.spend(len(properties)+len(schema.list("required"))) {
		return "object"
	}
	var members []string
	required := schema.texts("required")
	for _, name := range properties.keys() {
		if !w.spend(len(name)) {
			return "object"
		}
		// One type serves both directions, so what goes only one way is optional.
		property, _ := w.resolve(properties[name])
		always := slices.Contains(required, name) && !property.flag("readOnly") && !property.flag("writeOnly")
		members = append(members, member(name, always, w.write(properties[name], at.inside(1)).String()))
	}
	if others := schema["additionalProperties"]; others != nil && others != false {
		kind := "unknown" // An index signature must admit the named properties too.
		if len(members) == 0 {
			kind = w.write(others, at.inside(1)).String()
		}
		members = append(members, "[key: string]: "+kind)
	}
	if len(members) == 0 {
		return "object"
	}
	return braces(members)
}
