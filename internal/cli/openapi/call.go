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

// call is an operation in the terms of the broker and the guest's client.
type call struct {
	operation
	route          broker.Route
	query, headers []field
	body           *payload
	answers        []payload
}

type field struct {
	name     string
	schema   any
	required bool
	hint     string
}

// payload is a body of one media type, or no body if that is empty.
type payload struct {
	mediaType string
	schema    any
	required  bool
}

func (p payload) essence() string {
	essence, _, _ := strings.Cut(strings.ToLower(p.mediaType), ";")
	return strings.TrimSpace(essence)
}

func (p payload) isJSON() bool {
	return p.essence() == "application/json" || strings.HasSuffix(p.essence(), "+json")
}

func (p payload) isForm() bool { return p.essence() == "application/x-www-form-urlencoded" }

// bestPayload picks the media type that is easiest to use from code.
func bestPayload(content object) (best payload) {
	bestRank := -1
	for _, mediaType := range content.keys() {
		p := payload{mediaType: mediaType, schema: content.object(mediaType)["schema"]}
		if rank := slices.Index([]bool{p.essence() == "application/json", p.isJSON(), p.isForm(), true}, true); bestRank < 0 || rank < bestRank {
			best, bestRank = p, rank
		}
	}
	return best
}

// parameters gives the path's and the operation's, of which the latter win.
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
			index[key], all = len(all), append(all, parameter)
		}
	}
	return all, nil
}

// express fills in the route, the query and the payloads, or says why it cannot.
func (im *importer) express(c *call, all []operation) error {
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
		case "query":
			if err := im.addQuery(c, parameter); err != nil && parameter.flag("required") {
				return err
			} else if err != nil {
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

func (im *importer) addQuery(c *call, parameter object) error {
	fields, err := im.queryFields(parameter)
	if err != nil {
		return err
	}
	for _, f := range fields {
		if err := (broker.Route{Method: c.method, Path: c.route.Path, Query: []string{f.name}}).Check(); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if !slices.Contains(c.route.Query, f.name) {
			c.route.Query, c.query = append(c.route.Query, f.name), append(c.query, f)
		}
	}
	return nil
}

// queryFields gives the names under which a parameter appears in a URL.
func (im *importer) queryFields(parameter object) (fields []field, _ error) {
	whole := field{name: parameter.text("name"), schema: parameter["schema"], required: parameter.flag("required")}
	text := map[string]any{"type": "string"}
	if content := parameter.object("content"); content != nil {
		whole.schema, whole.hint = text, bestPayload(content).essence()
		return []field{whole}, nil
	}
	schema, _ := im.resolve(whole.schema) // The declarations report a broken $ref.
	style := cmp.Or(parameter.text("style"), "form")
	explode := parameter.flag("explode") || parameter["explode"] == nil && style == "form"
	properties, kinds := schema.object("properties"), kindsOf(schema)
	switch isObject := slices.Contains(kinds, "object"); {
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
		whole.schema, whole.hint = text, cmp.Or(separator, "comma")+"-separated"
	}
	return []field{whole}, nil
}

// addHeaders comes once the credential is known, because that may be one of them.
func (im *importer) addHeaders(c *call, credential *credential) error {
	parameters, _ := im.parameters(c.operation) // express has checked them.
	// OpenAPI says to ignore parameters with these names.
	supplied := slices.AppendSeq([]string{"accept", "content-type", "authorization"}, maps.Keys(im.Headers))
	allowed := append([]string{"accept-language", "idempotency-key", "if-match", "if-none-match"}, im.RequestHeaders...)
	if credential != nil {
		supplied = append(supplied, credential.Header)
	}
	for _, parameter := range parameters {
		name, required := strings.ToLower(parameter.text("name")), parameter.flag("required")
		same := func(other string) bool { return strings.EqualFold(other, name) }
		switch in := parameter.text("in"); {
		case in == "cookie" && required && (credential == nil || credential.Prefix != parameter.text("name")+"="):
			return fmt.Errorf("it needs the cookie %q, which a guest cannot send", parameter.text("name"))
		case in != "header", slices.ContainsFunc(supplied, same):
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
	body.required = request.flag("required")
	switch {
	case body.mediaType == "":
	case !c.reads():
		c.body = &body
	case body.required:
		return errors.New("it needs a body, which a " + c.method + " cannot carry")
	}
	return nil
}

func (im *importer) addAnswers(c *call) {
	responses := c.spec.object("responses")
	statuses := slices.DeleteFunc(responses.keys(), func(status string) bool { return !strings.HasPrefix(status, "2") })
	if len(statuses) == 0 && responses["default"] != nil {
		statuses = []string{"default"}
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
