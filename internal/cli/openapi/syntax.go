package openapi

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"
)

// This file writes pieces of TypeScript. Their text comes from the description, so none may break out of its
// place.

// maxComment is the most characters of a description's text that a comment keeps.
const maxComment = 120

func isWord(r rune) bool {
	return r == '_' || r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// identifier makes text a valid name, by putting underscores for what a name cannot hold.
func identifier(text string) string {
	name := strings.Map(func(r rune) rune {
		if isWord(r) {
			return r
		}
		return '_'
	}, text)
	if name == "" || unicode.IsDigit(rune(name[0])) {
		return "_" + name
	}
	return name
}

// namespace returns the name of the namespace for a grant's types. No two grants get the same, and it is never
// a keyword or a global.
func namespace(grant string) string {
	return "$" + strings.NewReplacer("-", "_", "_", "$_", ".", "$$").Replace(grant)
}

// literal gives a JSON value as source text.
func literal(value any) (text string, ok bool) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	// A backtick could close a code fence around the declarations.
	return strings.NewReplacer("`", `\u0060`, "\u0085", `\u0085`, "\n", "").Replace(out.String()), err == nil
}

func quote(text string) string {
	quoted, _ := literal(text)
	return quoted
}

// member writes one member of an object type, or one parameter.
func member(name string, required bool, kind string) string {
	// Unquoted, "new" would begin a construct signature, and "readonly" would be a modifier.
	if name != identifier(name) || name == "new" || name == "readonly" {
		name = quote(name)
	}
	if !required {
		name += "?"
	}
	return name + ": " + kind
}

func braces(members []string) string { return "{" + strings.Join(members, "; ") + "}" }

// oneLine gives the start of a text, with only visible characters and single spaces.
func oneLine(text string) string {
	var line []rune
	for _, r := range text {
		if len(line) == maxComment {
			return string(line) + "…"
		}
		if unicode.IsPrint(r) && r != ' ' {
			line = append(line, r)
		} else if len(line) > 0 && line[len(line)-1] != ' ' {
			line = append(line, ' ')
		}
	}
	return strings.TrimSpace(string(line))
}

// comment gives a comment and a space, or nothing. The text cannot end the comment, close
// a code fence around it or be a directive to the compiler.
func comment(parts ...string) string {
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
	if text == "" {
		return ""
	}
	return "/** " + strings.NewReplacer("*/", "* /", "`", "'", "@", "(at)").Replace(text) + " */ "
}
