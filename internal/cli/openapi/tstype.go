package openapi

import (
	"slices"
	"strings"
)

// tsType is a TypeScript type, as the members of a union.
type tsType struct {
	members []string
	// width is how many members it has once intersections are multiplied out.
	width int
}

// single returns a type that is not a union.
func single(text string) tsType { return tsType{[]string{text}, 1} }

func (t tsType) String() string { return strings.Join(t.members, " | ") }

func (t tsType) is(text string) bool { return len(t.members) == 1 && t.members[0] == text }

// operand returns the type as it must be written before [] or beside &, in parentheses if need be.
func (t tsType) operand() string {
	if len(t.members) > 1 || strings.Contains(t.members[0], " & ") {
		return "(" + t.String() + ")"
	}
	return t.String()
}

// union joins types without repeats. A union of nothing, or with unknown in it, is unknown.
func union(types ...tsType) (all tsType) {
	seen := map[string]bool{}
	for _, t := range types {
		all.width += t.width
		for _, member := range t.members {
			if !seen[member] {
				seen[member] = true
				all.members = append(all.members, member)
			}
		}
	}
	if len(all.members) == 0 || seen["unknown"] {
		return single("unknown")
	}
	return all
}

// intersection joins types with &. It leaves out those that add nothing, and any that would make the result
// wider than maxProduct. It reuses the slice.
func intersection(types []tsType) tsType {
	types = slices.DeleteFunc(types, func(t tsType) bool { return t.is("unknown") })
	if exact := slices.DeleteFunc(slices.Clone(types), func(t tsType) bool { return t.is("object") }); len(exact) > 0 {
		types = exact
	}
	var operands []string
	width := 1
	for _, t := range types {
		if len(operands) == 0 || width*t.width <= maxProduct && !slices.Contains(operands, t.operand()) {
			operands = append(operands, t.operand())
			width *= t.width
		}
	}
	if len(operands) < 2 {
		return union(types[:len(operands)]...)
	}
	return tsType{[]string{strings.Join(operands, " & ")}, width}
}
