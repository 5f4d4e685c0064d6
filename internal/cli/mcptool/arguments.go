package mcptool

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// arguments are a JSON object as clients really send it. Some send a list, a number or a flag as a string that
// holds its JSON, and some send null or an empty string for a property that they mean to leave out.
type arguments struct {
	values map[string]json.RawMessage
	// err is the first problem that was found. It is a refusal.
	err error
}

func badArguments(format string, args ...any) error {
	return sandbox.Refuse(sandbox.ReasonRequest, format, args...)
}

// readObject reads an object that may have only the properties in known. what names it in an error.
func readObject(what string, raw json.RawMessage, known ...string) *arguments {
	a := &arguments{}
	if !decodeLoosely(raw, &a.values) {
		a.fail("%s must be an object, with the properties %s", what, strings.Join(known, ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(a.values)) {
		if !slices.Contains(known, name) {
			a.fail("there is no property %.100q: %s may have %s", name, what, strings.Join(known, ", "))
		}
	}
	return a
}

// pythonWords are what a client in Python gives for JSON's words, when it makes a string of every argument.
var pythonWords = map[string]string{"True": "true", "False": "false", "None": "null"}

// decodeLoosely decodes a value that is not a string, even from inside a string. It leaves into as it is if there
// is no value.
func decodeLoosely(raw json.RawMessage, into any) (ok bool) {
	var inner string
	if json.Unmarshal(raw, &inner) == nil {
		inner = strings.TrimSpace(inner)
		raw = json.RawMessage(cmp.Or(pythonWords[inner], inner))
	}
	return len(raw) == 0 || json.Unmarshal(raw, into) == nil
}

func (a *arguments) fail(format string, args ...any) {
	if a.err == nil {
		a.err = badArguments(format, args...)
	}
}

// text returns a string exactly, and whether it was given.
func (a *arguments) text(name string) (_ string, given bool) {
	var value *string
	if raw := a.values[name]; raw != nil && json.Unmarshal(raw, &value) != nil {
		a.fail("%s must be a string", name)
	}
	if value == nil {
		return "", false
	}
	return *value, true
}

// word returns an optional string without the space around it.
func (a *arguments) word(name string) string {
	text, _ := a.text(name)
	word := strings.TrimSpace(text)
	if word == "null" || word == "None" {
		return ""
	}
	return word
}

func (a *arguments) flag(name string) (value bool) {
	if !decodeLoosely(a.values[name], &value) {
		a.fail("%s must be true or false", name)
	}
	return value
}

func (a *arguments) number(name string) (value int) {
	if !decodeLoosely(a.values[name], &value) {
		a.fail("%s must be a whole number", name)
	}
	return value
}

// list returns a list's items. One item by itself counts as a list of one.
func (a *arguments) list(name string) (items []json.RawMessage) {
	raw := a.values[name]
	if !decodeLoosely(raw, &items) {
		return []json.RawMessage{raw}
	}
	return items
}
