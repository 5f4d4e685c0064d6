package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxHops ends a chain of $refs that leads in a circle.
const maxHops = 32

// object is a JSON object. Real descriptions break the specification in small ways all
// the time, so a member of the wrong type reads as absent.
type object map[string]any

func asObject(value any) object {
	members, _ := value.(map[string]any)
	return members
}

func (o object) object(key string) object { return asObject(o[key]) }
func (o object) flag(key string) bool     { return o[key] == true }
func (o object) keys() []string           { return slices.Sorted(maps.Keys(o)) }

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

func (o object) list(key string) []any {
	list, _ := o[key].([]any)
	return list
}

func (o object) texts(key string) (texts []string) {
	for _, item := range o.list(key) {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// Document is an OpenAPI 3 description.
type Document struct{ root object }

// Parse reads a description in JSON or YAML.
func Parse(content []byte) (*Document, error) {
	tree, err := decode(bytes.TrimPrefix(content, []byte("\ufeff")))
	if err != nil {
		return nil, err
	}
	root := asObject(tree)
	// Unquoted in YAML, 3.0 is a number.
	major, _, _ := strings.Cut(fmt.Sprint(root["openapi"]), ".")
	switch {
	case root["swagger"] != nil:
		return nil, errors.New("this is Swagger 2: convert it to OpenAPI 3 first, for example with npx swagger2openapi")
	case root["openapi"] == nil:
		return nil, errors.New(`this is not an OpenAPI description: it has no "openapi" version`)
	case major != "3":
		return nil, fmt.Errorf("this is OpenAPI %.20q, and only OpenAPI 3 can be read", fmt.Sprint(root["openapi"]))
	}
	return &Document{root}, nil
}

// decode parses JSON, or else YAML. If neither works and the text looks like JSON, the error is JSON's.
func decode(content []byte) (tree any, err error) {
	jsonErr := json.Unmarshal(content, &tree)
	if jsonErr == nil {
		return tree, nil
	}
	if err = yaml.Unmarshal(content, &tree); err == nil {
		return normalizeYAML(tree), nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](jsonErr); ok && bytes.HasPrefix(bytes.TrimSpace(content), []byte("{")) {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(content[:syntax.Offset], []byte("\n")), jsonErr)
	}
	return nil, err
}

// normalizeYAML gives a tree the types that it would have as JSON. In YAML an unquoted status code is a
// number, even as a key, and an unquoted date is a time.
func normalizeYAML(value any) any {
	switch value := value.(type) {
	case map[any]any:
		members := make(map[string]any, len(value))
		for key, member := range value {
			members[fmt.Sprint(key)] = normalizeYAML(member)
		}
		return members
	case map[string]any:
		for key, member := range value {
			value[key] = normalizeYAML(member)
		}
	case []any:
		for i, item := range value {
			value[i] = normalizeYAML(item)
		}
	case time.Time:
		return strings.TrimSuffix(value.Format(time.RFC3339Nano), "T00:00:00Z")
	}
	return value
}

// lookUp finds what a $ref points to, which must be in this document.
func (d *Document) lookUp(ref string) (any, error) {
	pointer, local := strings.CutPrefix(ref, "#/")
	if !local {
		return nil, fmt.Errorf("$ref %.200q is not a pointer into this file, and nothing is fetched: bundle the description first", ref)
	}
	if decoded, err := url.PathUnescape(pointer); err == nil {
		pointer = decoded
	}
	var at any = map[string]any(d.root)
	for step := range strings.SplitSeq(pointer, "/") {
		list, _ := at.([]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			at = list[i]
		} else {
			// In a JSON pointer, ~1 stands for a slash and ~0 for a tilde.
			at = asObject(at)[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]
		}
		if at == nil {
			return nil, fmt.Errorf("$ref %.200q points to nothing", ref)
		}
	}
	return at, nil
}

// resolve follows $refs to an object.
func (d *Document) resolve(value any) (_ object, err error) {
	for range maxHops {
		ref := asObject(value).text("$ref")
		if ref == "" {
			return asObject(value), nil
		}
		if value, err = d.lookUp(ref); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("$ref %.200q leads in a circle", asObject(value).text("$ref"))
}
