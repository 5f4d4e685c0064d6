package openapi

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/plimsoll-sandbox/plimsoll/broker"
)

// This file works out, from its schema, which values a path parameter must be able to take.

// forms are tried from the narrowest.
var forms = []broker.Form{"", broker.FormTimestamp, broker.FormURN, broker.FormFilename, broker.FormText}

// addParam widens a path parameter if its schema needs that, and fails if no value of it could be sent.
func (im *importer) addParam(c *call, parameter object) error {
	name := parameter.text("name")
	schema, _ := im.resolve(parameter["schema"]) // The declarations report a broken $ref.
	_, names := template(c.route.Path)
	spans := slices.Contains(names, routeName(name)+"...")
	if !spans && !slices.Contains(names, routeName(name)) {
		return nil
	}
	examples := im.examplesOf(parameter, schema)
	if spans {
		examples = strings.FieldsFunc(strings.Join(examples, "/"), func(r rune) bool { return r == '/' })
		schema = nil // It is about the whole, and a Param is about each segment.
	}
	param, problem := paramFor(schema, examples)
	if problem != "" {
		return fmt.Errorf("path parameter %q %s, and a route cannot take that: it could change the path", name, problem)
	}
	if slices.ContainsFunc(examples, func(example string) bool { return !param.Allows(example) }) {
		im.note("warning: %s: some values that the description gives for {%s} will be refused, since they could change the path", c.operation, name)
	}
	if param == (broker.Param{}) {
		if len(examples) == 0 && schema.text("format") == "" && slices.Contains(kindsOf(schema), "string") {
			c.plainParams = append(c.plainParams, routeName(name))
		}
		return nil
	}
	if c.route.Params == nil {
		c.route.Params = map[string]broker.Param{}
	}
	c.route.Params[routeName(name)] = param
	return nil
}

// examplesOf returns the values that a description gives for a parameter.
func (im *importer) examplesOf(parameter, schema object) (examples []string) {
	values := slices.Concat([]any{parameter["example"], schema["example"], schema["default"]}, schema.list("examples"), schema.list("enum"))
	named := parameter.object("examples")
	for _, key := range named.keys() {
		example, _ := im.resolve(named[key])
		values = append(values, example["value"])
	}
	for _, value := range values {
		if text, _ := value.(string); text != "" {
			examples = append(examples, text)
		}
	}
	return examples
}

// paramFor returns the narrowest Param that takes a schema's values, or else what is wrong with them.
func paramFor(schema object, examples []string) (_ broker.Param, problem string) {
	widest := broker.Param{Form: broker.FormText}
	refused := func(param broker.Param) func(string) bool {
		return func(value string) bool { return !param.Allows(value) }
	}
	sendable := slices.DeleteFunc(slices.Clone(examples), refused(widest))
	switch schema.text("format") {
	case "date-time":
		return broker.Param{Form: broker.FormTimestamp}, ""
	case "time", "ipv6", "urn":
		return broker.Param{Form: broker.FormURN}, ""
	case "uri", "url", "iri":
		if len(sendable) == 0 {
			return broker.Param{}, "is a URL"
		}
	}
	if choices := schema.texts("enum"); len(choices) > 0 && slices.ContainsFunc(choices, refused(broker.Param{})) {
		choices = slices.DeleteFunc(choices, refused(widest))
		if len(choices) == 0 {
			return broker.Param{}, fmt.Sprintf("has only values such as %.64q", schema.texts("enum")[0])
		}
		for i, choice := range choices {
			choices[i] = regexp.QuoteMeta(choice)
		}
		return broker.Param{Pattern: strings.Join(choices, "|")}, ""
	}
	if param, problem := paramForPattern(schema.text("pattern")); param.Pattern != "" || problem != "" {
		return param, problem
	}
	for _, form := range forms {
		if param := (broker.Param{Form: form}); !slices.ContainsFunc(sendable, refused(param)) {
			return param, ""
		}
	}
	return widest, ""
}

// paramForPattern returns the zero Param unless a pattern names a character that the default lacks.
func paramForPattern(pattern string) (_ broker.Param, problem string) {
	const maxPattern = 1000
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil || len(pattern) > maxPattern {
		return broker.Param{}, ""
	}
	if needsSlash(tree) {
		return broker.Param{}, fmt.Sprintf("must match %.100s, which has a slash", pattern)
	}
	if !takesAny(tree, `:()[]&!$*^"<>`) {
		return broker.Param{}, ""
	}
	// A schema's pattern may match any part of a value, and a route's must match the whole.
	if !strings.HasPrefix(pattern, "^") || !strings.HasSuffix(pattern, "$") {
		pattern = ".*(?:" + pattern + ").*"
	}
	return broker.Param{Pattern: pattern}, ""
}

// needsSlash reports whether every text that a pattern matches has a slash.
func needsSlash(tree *syntax.Regexp) bool {
	switch tree.Op { //nolint:exhaustive // The rest can match without one.
	case syntax.OpLiteral:
		return slices.Contains(tree.Rune, '/')
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(tree.Sub, needsSlash)
	case syntax.OpRepeat:
		return tree.Min > 0 && needsSlash(tree.Sub[0])
	case syntax.OpAlternate:
		return !slices.ContainsFunc(tree.Sub, func(choice *syntax.Regexp) bool { return !needsSlash(choice) })
	}
	return false
}

// takesAny reports whether a pattern names one of these characters.
func takesAny(tree *syntax.Regexp, marks string) bool {
	switch tree.Op { //nolint:exhaustive // The rest name no character of their own.
	case syntax.OpLiteral:
		return strings.ContainsAny(string(tree.Rune), marks)
	case syntax.OpCharClass:
		// A class such as [^/] reaches the last character, and only says "anything".
		if slices.Contains(tree.Rune, unicode.MaxRune) {
			return false
		}
		for span := range slices.Chunk(tree.Rune, 2) {
			if strings.ContainsFunc(marks, func(r rune) bool { return span[0] <= r && r <= span[1] }) {
				return true
			}
		}
	}
	return slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return takesAny(sub, marks) })
}

// noteUnfinished says what the description could not tell, and the operator may have to add.
func (im *importer) noteUnfinished(calls []*call) {
	const maxNamed = 8
	var names []string
	for _, c := range calls {
		names = append(names, c.plainParams...)
		if c.redirects {
			im.note("warning: %s answers with a redirect: list where it leads under the route's redirects", c.operation)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxNamed {
		names = append(names[:maxNamed], "others")
	}
	if len(names) > 0 {
		im.note(`the description does not say what these path parameters hold, so they take no ":", "&", brackets or final dot `+
			"unless you widen them under a route's params: %s", strings.Join(names, ", "))
	}
}

// fileFields returns the names of a multipart body's properties that are files.
func (im *importer) fileFields(value any) (names []string) {
	schema, _ := im.resolve(value)
	properties := schema.object("properties")
	for _, name := range properties.keys() {
		property, _ := im.resolve(properties[name])
		if property["items"] != nil {
			property, _ = im.resolve(property["items"])
		}
		if property.text("format") == "binary" || property["contentMediaType"] != nil && property["contentEncoding"] == nil {
			names = append(names, name)
		}
	}
	return names
}
