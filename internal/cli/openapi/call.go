package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/broker"
)

// This file works out what a call to an operation consists of: its route, query, headers, body and answers.

// A call is an operation as the broker would route it and the guest's `host` would make it.
type call struct {
	operation
	route          broker.Route
	query, headers []field
	body           *payload
	answers        []payload
	// plainParams names the path parameters that are text, of which the description says no more.
	plainParams []string
	// redirects means that a redirect is the only success that it describes.
	redirects bool
}

// A field is a query parameter or a header.
type field struct {
	name     string
	schema   any
	required bool
	// hint becomes a comment in the declarations.
	hint string
}

// payload is a body of one media type, or no body if that is empty.
type payload struct {
	mediaType string
	schema    any
	required  bool
}

// essence returns the media type in lower case, without parameters such as charset.
func (p payload) essence() string {
	essence, _, _ := strings.Cut(strings.ToLower(p.mediaType), ";")
	return strings.TrimSpace(essence)
}

func (p payload) isJSON() bool {
	return p.essence() == "application/json" || strings.HasSuffix(p.essence(), "+json")
}

func (p payload) isForm() bool { return p.essence() == "application/x-www-form-urlencoded" }

// isFile reports whether it is an answer that code may well want to save.
func (p payload) isFile() bool { return p.mediaType != "" && !p.isJSON() }

func (p payload) isUpload() bool { return p.essence() == "multipart/form-data" }

// isOtherMultipart reports whether it is a kind of multipart body that the broker does not build.
func (p payload) isOtherMultipart() bool {
	return strings.HasPrefix(p.essence(), "multipart/") && !p.isUpload()
}

// rank is lower for a media type that is easier to use from code.
func (p payload) rank() int {
	switch {
	case p.essence() == "application/json":
		return 0
	case p.isJSON():
		return 1
	case p.isForm():
		return 2
	case p.isOtherMultipart():
		return 4
	default:
		return 3
	}
}

// bestPayload picks the media type that is easiest to use from code.
func bestPayload(content object) (best payload) {
	for i, mediaType := range content.keys() {
		p := payload{mediaType: mediaType, schema: content.object(mediaType)["schema"]}
		if i == 0 || p.rank() < best.rank() {
			best = p
		}
	}
	return best
}

// parameters returns those of the operation and of its path. Where both define one, the operation's wins.
func (im *importer) parameters(op operation) (all []object, err error) {
	index := map[[2]string]int{}
	for _, entry := range slices.Concat(op.item.list("parameters"), op.spec.list("parameters")) {
		parameter, err := im.resolve(entry)
		if err != nil {
			return nil, err
		}
		key := [2]string{parameter.text("in"), parameter.text("name")}
		if i, repeated := index[key]; repeated {
			all[i] = parameter
		} else {
			index[key] = len(all)
			all = append(all, parameter)
		}
	}
	return all, nil
}

// fillCall fills in a call's route, query, body and answers, or says why a grant cannot express it.
func (im *importer) fillCall(c *call, all []operation) error {
	parameters, err := im.parameters(c.operation)
	if err != nil {
		return err
	}
	c.route = broker.Route{Method: c.method, Path: routePath(c.path, parameters, all)}
	if err := c.route.Check(); err != nil {
		return err
	}
	for _, parameter := range parameters {
		name, style := parameter.text("name"), parameter.text("style")
		switch parameter.text("in") {
		case "path":
			if style == "matrix" || style == "label" {
				return fmt.Errorf("path parameter %q has the %s style, which a route cannot express", name, style)
			}
			if err := im.addParam(c, parameter); err != nil {
				return err
			}
		case "query":
			err := im.addQuery(c, parameter)
			if err != nil && parameter.flag("required") {
				return err
			}
			if err != nil {
				im.note("%s goes without an optional parameter: %v", c.operation, err)
			}
		}
	}
	if err := im.addBody(c); err != nil {
		return err
	}
	im.addAnswers(c)
	return nil
}

// addQuery adds all of a query parameter's names to the call, or none if the broker would refuse one.
func (im *importer) addQuery(c *call, parameter object) error {
	fields, err := im.queryFields(parameter)
	if err != nil {
		return err
	}
	for _, f := range fields {
		probe := broker.Route{Method: c.method, Path: c.route.Path, Query: []string{f.name}}
		if err := probe.Check(); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if !slices.Contains(c.route.Query, f.name) {
			c.route.Query = append(c.route.Query, f.name)
			c.query = append(c.query, f)
		}
	}
	return nil
}

// queryFields gives the names under which a parameter appears in a URL.
func (im *importer) queryFields(parameter object) (fields []field, _ error) {
	whole := field{name: parameter.text("name"), schema: parameter["schema"], required: parameter.flag("required")}
	text := map[string]any{"type": "string"}
	if content := parameter.object("content"); content != nil {
		whole.schema = text
		whole.hint = bestPayload(content).essence()
		return []field{whole}, nil
	}
	schema, _ := im.resolve(whole.schema) // The declarations report a broken $ref.
	style := cmp.Or(parameter.text("style"), "form")
	// An exploded object or array is sent as several name=value pairs. That is the default for the form style.
	explode := parameter.flag("explode") || parameter["explode"] == nil && style == "form"
	properties := schema.object("properties")
	kinds := kindsOf(schema)
	isObject := slices.Contains(kinds, "object")
	switch {
	case isObject && (explode || style == "deepObject"):
		if len(properties) == 0 {
			return nil, fmt.Errorf("query parameter %q is an object with keys of any name, and a route lists its names", whole.name)
		}
		required := schema.texts("required")
		for _, key := range properties.keys() {
			f := field{name: key, schema: properties[key], required: whole.required && slices.Contains(required, key)}
			if style == "deepObject" {
				f.name = whole.name + "[" + key + "]"
			}
			fields = append(fields, f)
		}
		return fields, nil
	case !explode && (isObject || slices.Contains(kinds, "array")):
		separator := map[string]string{"spaceDelimited": "space", "pipeDelimited": "|"}[style]
		whole.schema = text
		whole.hint = cmp.Or(separator, "comma") + "-separated"
	}
	return []field{whole}, nil
}

// addHeaders adds the header parameters that the code may send, and fails if the call needs one that nothing
// supplies. It must come after the credential is chosen, since that may supply one.
func (im *importer) addHeaders(c *call, credential *credential) error {
	parameters, _ := im.parameters(c.operation) // fillCall has checked them.
	// Supplied headers need nothing from the code. OpenAPI says to ignore parameters with the first three
	// names.
	supplied := slices.AppendSeq([]string{"accept", "content-type", "authorization"}, maps.Keys(im.Headers))
	allowed := append([]string{"accept-language", "idempotency-key", "if-match", "if-none-match"}, im.RequestHeaders...)
	if credential != nil {
		supplied = append(supplied, credential.Header)
	}
	for _, parameter := range parameters {
		name := strings.ToLower(parameter.text("name"))
		required := parameter.flag("required")
		same := func(other string) bool { return strings.EqualFold(other, name) }
		in := parameter.text("in")
		switch {
		case in == "cookie" && required && (credential == nil || credential.Prefix != parameter.text("name")+"="):
			return fmt.Errorf("it needs the cookie %q, which a guest cannot send", parameter.text("name"))
		case in != "header", slices.ContainsFunc(supplied, same):
			// There is nothing to add.
		case slices.ContainsFunc(allowed, same):
			c.headers = append(c.headers, field{name: name, schema: map[string]any{"type": "string"}, required: required})
		case required:
			return fmt.Errorf("it needs the header %q: fix its value with --header, or let the code choose it with --request-header", parameter.text("name"))
		}
	}
	return nil
}

func (im *importer) addBody(c *call) error {
	request, err := im.resolve(c.spec["requestBody"])
	if err != nil {
		return err
	}
	body := bestPayload(request.object("content"))
	// JSON is easier, but an operation that takes both can take a file only as multipart.
	if content := request.object("content").object("multipart/form-data"); len(im.fileFields(content["schema"])) > 0 {
		body = payload{mediaType: "multipart/form-data", schema: content["schema"]}
	}
	body.required = request.flag("required")
	switch {
	case body.mediaType == "":
		// The operation takes no body.
	case body.isOtherMultipart():
		return fmt.Errorf("its body is %s, and the broker builds only multipart/form-data", body.essence())
	case !c.reads():
		c.body = &body
		c.route.Multipart = body.isUpload()
	case body.required:
		return errors.New("it needs a body, which a " + c.method + " cannot carry")
	}
	return nil
}

// addAnswers adds the payload of each 2xx response, or of the default response if there is none.
func (im *importer) addAnswers(c *call) {
	responses := c.spec.object("responses")
	statuses := slices.DeleteFunc(responses.keys(), func(status string) bool { return !strings.HasPrefix(status, "2") })
	if len(statuses) == 0 && responses["default"] != nil {
		statuses = []string{"default"}
	}
	for _, status := range []string{"301", "302", "303", "307", "308"} {
		c.redirects = c.redirects || responses[status] != nil && len(statuses) == 0
	}
	for _, status := range statuses {
		response, err := im.resolve(responses[status])
		answer := bestPayload(response.object("content"))
		if err != nil {
			im.note("a type is unknown: %v", err)
		}
		// Many descriptions leave out the content of an answer that has some.
		if answer.mediaType == "" && status != "204" && status != "205" {
			answer.mediaType = "application/json"
		}
		c.answers = append(c.answers, answer)
	}
}
