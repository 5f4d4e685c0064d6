package openapi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file turns JSON schemas into TypeScript types.

// These bound the writing of one type, since a hostile schema can be endless. Past any of them the type
// becomes less exact, but still admits every valid value.
const (
	// Work is counted in bytes written, plus visitCost for each schema.
	maxWork    = 64 << 10
	visitCost  = 16
	maxNesting = 32
	maxEnum    = 32
	// The compiler multiplies out an intersection of unions, and gives up on a large one.
	maxProduct = 256
)

// alias is a schema that is declared once and then used by name.
type alias struct {
	name, ref, text string
	// depth is the most levels of objects that any use of the alias wants, and written is how many text has.
	depth, written int
}

// typeWriter turns schemas into types.
type typeWriter struct {
	*importer
	byRef map[string]*alias
	// taken has the aliases' names.
	taken   map[string]bool
	aliases []*alias
	// work is what the current type has used of maxWork.
	work int
}

// place is where in a type a schema stands.
type place struct {
	// depth is how many more levels of objects to spell out.
	depth int
	// nesting counts the schemas around this one.
	nesting int
	// inline means that a $ref must be written out, and not as an alias's name. That is so at the top of an
	// alias, where the compiler refuses a cycle, and in an intersection, whose width must be known.
	inline bool
	// open has the $refs that are being written out around this place, to detect a cycle.
	open []string
	// prefix goes before an alias's name. Outside the namespace, it is the namespace and a dot.
	prefix string
}

// inside returns the place of an object's property, which is one level down, or of an array's item, which is
// none.
func (p place) inside(levels int) place {
	p.depth -= levels
	p.inline = false
	return p
}

// signatureType returns a schema's type for use in a signature, which stands outside the namespace.
func (w *typeWriter) signatureType(schema any, depth int) tsType {
	w.work = 0
	return w.write(schema, place{depth: depth, prefix: namespace(w.Name) + "."})
}

// declareAliases writes the aliases in use, unless they need more than room bytes.
func (w *typeWriter) declareAliases(room int) (lines []string, fits bool) {
	// Writing one alias can ask for more depth in another that is already written, so repeat until none
	// changes.
	for again := true; again; {
		again = false
		for i := 0; i < len(w.aliases); i++ { //nolint:intrange // Writing one adds others.
			a := w.aliases[i]
			if a.written == a.depth {
				continue
			}
			room += len(a.text)
			w.work = 0
			a.written = a.depth
			again = true
			a.text = fmt.Sprintf("type %s = %s;", a.name, w.refType(a.ref, place{depth: a.depth, inline: true}))
			room -= len(a.text)
			if room < 0 {
				return nil, false
			}
		}
	}
	for _, a := range w.aliases {
		lines = append(lines, a.text)
	}
	return lines, true
}

// refType returns the type that a $ref points to: the name of an alias, unless the type is simple or must be
// inline.
func (w *typeWriter) refType(ref string, at place) tsType {
	target, err := w.lookUp(ref)
	if err != nil {
		w.note("a type is unknown: %v", err)
		return single("unknown")
	}
	schema := asObject(target)
	hasStructure := schema["properties"] != nil || schema["enum"] != nil || schema["items"] != nil
	simple := !hasStructure && schema["type"] != nil && schema["type"] != "object"
	if !at.inline && at.depth > 0 && !simple {
		return single(at.prefix + w.aliasFor(ref, at.depth))
	}
	if slices.Contains(at.open, ref) {
		return single("unknown")
	}
	at.open = append(slices.Clip(at.open), ref)
	return w.write(target, at)
}

// aliasFor returns the name of the alias for a $ref, and notes that it must be written to at least this depth.
func (w *typeWriter) aliasFor(ref string, depth int) string {
	a := w.byRef[ref]
	if a == nil {
		// A capital keeps the name clear of every keyword.
		var base string
		lastStep := fmt.Sprintf("%.64s", ref[strings.LastIndex(ref, "/")+1:])
		for word := range strings.FieldsFuncSeq(lastStep, func(r rune) bool { return !isWord(r) || r == '_' }) {
			base += strings.ToUpper(word[:1]) + word[1:]
		}
		a = &alias{name: identifier(base), ref: ref}
		if w.taken[a.name] {
			a.name = fmt.Sprintf("%s$%d", a.name, len(w.aliases))
		}
		w.taken[a.name] = true
		w.byRef[ref] = a
		w.aliases = append(w.aliases, a)
	}
	a.depth = max(a.depth, depth)
	return a.name
}

func (w *typeWriter) spend(work int) (allowed bool) {
	w.work += work
	return w.work <= maxWork
}

// write returns a schema's type: the intersection of its own type, its $ref, each of allOf, and the unions of
// oneOf and of anyOf.
func (w *typeWriter) write(value any, at place) tsType {
	schema := asObject(value)
	at.nesting++
	if value == false {
		return single("never")
	}
	if !w.spend(visitCost) || at.nesting > maxNesting {
		return single("unknown")
	}
	ref := schema.text("$ref")
	all := schema.list("allOf")
	choices := slices.DeleteFunc([][]any{schema.list("oneOf"), schema.list("anyOf")}, func(list []any) bool { return len(list) == 0 })
	parts := []tsType{w.ownType(schema, at)}
	// Count the operands that the intersection will have. With more than one, they must be inline.
	count := len(all) + len(choices)
	if ref != "" {
		count++
	}
	if !parts[0].is("unknown") && !parts[0].is("object") {
		count++
	}
	at.inline = at.inline || count > 1
	if ref != "" {
		parts = append(parts, w.refType(ref, at))
	}
	parts = append(parts, w.writeEach(all, at)...)
	for _, list := range choices {
		parts = append(parts, union(w.writeEach(list, at)...))
	}
	if schema.flag("nullable") {
		return union(intersection(parts), single("null"))
	}
	return intersection(parts)
}

func (w *typeWriter) writeEach(schemas []any, at place) (types []tsType) {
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
		// JSON Schema has seven types, so a longer list can only repeat them.
		kinds := schema.list("type")
		return object{"type": kinds[:min(len(kinds), 7)]}.texts("type")
	case schema["properties"] != nil || schema["additionalProperties"] != nil:
		return []string{"object"}
	case schema["items"] != nil:
		return []string{"array"}
	}
	return nil
}

// ownType returns the type of a schema without the schemas that it combines.
func (w *typeWriter) ownType(schema object, at place) tsType {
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
			// TypeScript has the same name.
		case "integer":
			kind = "number"
			if mayPassSafeRange(schema) {
				types = append(types, single(kind))
				kind = "bigint"
			}
		case "object":
			kind = w.object(schema, at)
		case "array":
			kind = "unknown[]"
			if schema["prefixItems"] == nil {
				kind = w.write(schema["items"], at.inside(0)).operand() + "[]"
			}
		default:
			kind = "unknown"
		}
		types = append(types, single(kind))
	}
	return union(types...)
}

// enum returns a union of literals. It reports false if there are none or too many, if one is an object or an
// array, or if one holds the API's address.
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

// object spells out an object's properties, or returns "object" if there is no depth or work left for that.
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

// mayPassSafeRange reports whether an integer's schema says that it can be too large for a JavaScript number.
// Code then gets a BigInt.
func mayPassSafeRange(schema object) bool {
	maximum, _ := strconv.ParseFloat(fmt.Sprint(schema["maximum"]), 64)
	if schema["maximum"] != nil {
		return maximum >= 1<<53
	}
	return schema.text("format") == "int64" || schema.text("format") == "uint64"
}
