package openapi

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// This file writes a grant's TypeScript declarations: an overload of a method of `host` for each call.

const (
	// DefaultMaxBytes is the size that declarations are cut down to.
	DefaultMaxBytes = 16 << 10
	// fullDepth is the most levels of nested objects that are ever spelled out.
	fullDepth = 4
)

// A detail is how many levels of nested objects the declarations spell out, in bodies and in answers.
type detail struct{ body, answer int }

// details are tried in order until the declarations fit. Answers lose detail first, because a model
// can print an answer to see its form, but must get a body right unseen.
var details = []detail{{fullDepth, fullDepth}, {3, 3}, {3, 2}, {3, 1}, {2, 1}, {1, 1}, {2, 0}, {1, 0}, {0, 0}}

// declare returns the most detailed declarations that fit in MaxBytes.
func (im *importer) declare(calls []*call) string {
	// The compiler takes the first overload that fits, and ${string} matches slashes too. So the most specific
	// paths go first: by more segments, then by fewer parameters, then by more literal text.
	calls = slices.Clone(calls)
	slices.SortStableFunc(calls, func(a, b *call) int {
		return cmp.Or(
			strings.Count(b.path, "/")-strings.Count(a.path, "/"),
			strings.Count(a.path, "{")-strings.Count(b.path, "{"),
			len(shape(b.path))-len(shape(a.path)),
		)
	})
	limit := cmp.Or(im.MaxBytes, DefaultMaxBytes)
	for i, d := range details {
		if text, fits := im.declareWith(calls, d, limit); fits {
			if i > 0 {
				im.note("to fit --max-bytes %d, the declarations spell out %d levels of a body and %d of an answer", limit, d.body, d.answer)
			}
			return text
		}
	}
	text, _ := im.declareWith(calls, detail{}, math.MaxInt/2)
	im.note("warning: even without the fields of bodies and answers, the declarations take %d bytes, more than --max-bytes %d: choose fewer operations", len(text), limit)
	return text
}

// declareWith writes the declarations in one level of detail, and gives up once they pass limit bytes.
func (im *importer) declareWith(calls []*call, d detail, limit int) (text string, fits bool) {
	w := &typeWriter{importer: im, byRef: map[string]*alias{}, taken: map[string]bool{}}
	var out strings.Builder
	// An interface merges with its namesakes and a var may be repeated, so the
	// declarations of several grants compile as one file.
	out.WriteString("declare var host: Host;\ninterface Host {\n")
	for _, c := range calls {
		out.WriteString("  " + w.signature(c, d) + "\n")
		if out.Len() > limit {
			return "", false
		}
	}
	out.WriteString("}\n")
	aliases, fits := w.declareAliases(limit - out.Len())
	if len(aliases) > 0 {
		fmt.Fprintf(&out, "declare namespace %s {\n  %s\n}\n", namespace(im.Name), strings.Join(aliases, "\n  "))
	}
	return out.String(), fits && out.Len() <= limit
}

// signature returns the overload for one call, with its comment.
func (w *typeWriter) signature(c *call, d detail) string {
	literals, names := template(c.route.Path)
	path, hint := quote(c.route.Path), ""
	if len(names) > 0 {
		// The path needs no escaping: Route.Check lets nothing into it that could end a template literal.
		path = "`" + strings.Join(literals, "${string}") + "`"
		hint = "{" + strings.Join(names, "}, {") + "}"
	}
	summary := w.modelText(cmp.Or(c.spec.text("summary"), c.spec.text("description")))
	if c.spec.flag("deprecated") {
		summary = strings.TrimSpace("Deprecated. " + summary)
	}

	var options []argument
	headers := c.headers
	body := argument{name: "body", kind: "undefined"}
	var files []argument
	if c.body != nil && c.body.isUpload() {
		body, files = w.uploadTypes(*c.body, d.body)
		if c.method == "DELETE" {
			options = append(options, body)
		}
	} else if c.body != nil {
		body.kind = w.bodyType(*c.body, d.body)
		body.required = c.body.required
		// The guest's client sets the content type of JSON and of a form by itself. The code must name any
		// other.
		if essence := c.body.essence(); essence != "application/json" && !c.body.isForm() {
			contentType := field{name: "content-type", schema: map[string]any{"const": c.body.mediaType}, required: body.required}
			if strings.Contains(essence, "*") {
				contentType.schema = map[string]any{"type": "string"}
				contentType.hint = essence
			}
			headers = append(slices.Clip(headers), contentType)
		}
		// host.delete takes its body among the options.
		if c.method == "DELETE" {
			options = append(options, body)
		}
	}
	options = slices.Concat(options, w.fieldsOption("query", c.query), w.fieldsOption("headers", headers), files)
	if slices.ContainsFunc(c.answers, payload.isFile) {
		options = append(options, argument{name: "saveTo", kind: "string"})
	}

	method := strings.ToLower(c.method)
	arguments := []argument{{"path", path, true}}
	answer := w.answerType(c.answers, d.answer)
	switch c.method {
	case "HEAD":
		method = "request"
		answer = "{status: number; ok: boolean; headers: {[name: string]: string}}"
		arguments = slices.Insert(arguments, 0, argument{"method", `"HEAD"`, true})
	case "POST", "PUT", "PATCH":
		if c.body != nil || len(options) > 0 {
			arguments = append(arguments, body)
		}
	}
	if len(options) > 0 {
		last := objectArgument("options", options)
		// A required parameter cannot follow an optional one, so an optional body becomes one that may be
		// undefined.
		if before := &arguments[len(arguments)-1]; last.required && !before.required {
			before.required = true
			if c.body != nil {
				before.kind += " | undefined"
			}
		}
		arguments = append(arguments, last)
	}
	return fmt.Sprintf("%s%s(%s): Promise<%s>;", comment(summary, hint), method, strings.Join(formatArguments(arguments), ", "), answer)
}

// An argument is a parameter of a method, or a member of an object parameter. Kind is its TypeScript type.
type argument struct {
	name, kind string
	required   bool
}

func formatArguments(arguments []argument) (members []string) {
	for _, a := range arguments {
		members = append(members, member(a.name, a.required, a.kind))
	}
	return members
}

// objectArgument makes an argument that is an object, and is required if any of its members is.
func objectArgument(name string, members []argument) argument {
	return argument{name, braces(formatArguments(members)), slices.ContainsFunc(members, func(a argument) bool { return a.required })}
}

// fieldsOption returns the option "query" or "headers", or nothing if it would have no fields.
func (w *typeWriter) fieldsOption(name string, fields []field) []argument {
	if len(fields) == 0 {
		return nil
	}
	var members []argument
	for _, f := range fields {
		members = append(members, argument{f.name, comment(oneLine(f.hint)) + w.signatureType(f.schema, 0).String(), f.required})
	}
	return []argument{objectArgument(name, members)}
}

// uploadTypes returns the type of an upload's plain fields, and the option "files", which makes a call an upload.
func (w *typeWriter) uploadTypes(upload payload, depth int) (body argument, option []argument) {
	schema, _ := w.resolve(upload.schema)
	properties := schema.object("properties")
	fileNames := w.fileFields(upload.schema)
	var fields, files []argument
	for _, name := range properties.keys() {
		required := slices.Contains(schema.texts("required"), name)
		if slices.Contains(fileNames, name) {
			files = append(files, argument{name, comment("a work file's path") + "string | string[]", required})
		} else {
			fields = append(fields, argument{name, w.signatureType(properties[name], max(depth-1, 0)).String(), required})
		}
	}
	body = objectArgument("body", fields)
	filesOption := objectArgument("files", files)
	filesOption.required = true
	if len(properties) == 0 {
		body.kind = "object"
		filesOption.kind = "{[field: string]: string}"
	}
	return body, []argument{filesOption}
}

func (w *typeWriter) bodyType(body payload, depth int) string {
	switch {
	case body.isJSON():
		return w.signatureType(body.schema, depth).String()
	case body.isForm():
		schema, _ := w.resolve(body.schema)
		return comment(oneLine(strings.Join(schema.object("properties").keys(), ", "))) + "URLSearchParams"
	}
	return "string | Uint8Array"
}

func (w *typeWriter) answerType(answers []payload, depth int) string {
	var types []tsType
	for _, answer := range answers {
		switch {
		case answer.mediaType == "":
			types = append(types, single("null"))
		case answer.isJSON():
			types = append(types, w.signatureType(answer.schema, depth))
		case strings.Contains(answer.essence(), "*"):
			types = append(types, single("unknown"))
		case strings.HasPrefix(answer.essence(), "text/"):
			types = append(types, single("string"))
		default:
			types = append(types, single("string"), single("Uint8Array"))
		}
	}
	return union(types...).String()
}
