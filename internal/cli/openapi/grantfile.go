package openapi

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/plimsoll-sandbox/plimsoll/broker"
)

// A grant is the entry that is written to the grants file.
type grant struct {
	Description     string            `yaml:"description,omitempty"`
	BaseURL         string            `yaml:"base_url"`
	Callers         []string          `yaml:"callers,flow"`
	AllowInSessions bool              `yaml:"allow_in_sessions,omitempty"`
	Credential      *credential       `yaml:"credential,flow,omitempty"`
	Headers         map[string]string `yaml:"headers,omitempty"`
	RequestHeaders  []string          `yaml:"request_headers,flow,omitempty"`
	Routes          []route           `yaml:"routes"`
	Declarations    string            `yaml:"declarations"`
}

type route struct {
	Method string   `yaml:"method"`
	Path   string   `yaml:"path"`
	Query  []string `yaml:"query,omitempty"`
	// Each of Params is the name of a form, or a mapping with a pattern.
	Params    map[string]any `yaml:"params,omitempty"`
	Multipart bool           `yaml:"multipart,omitempty"`
}

func newRoute(r broker.Route) route {
	entry := route{
		Method:    r.Method,
		Path:      r.Path,
		Query:     r.Query,
		Params:    map[string]any{},
		Multipart: r.Multipart,
	}
	for name, param := range r.Params {
		entry.Params[name] = param.Form
		if param.Pattern != "" {
			entry.Params[name] = map[string]string{"pattern": param.Pattern}
		}
	}
	return entry
}

// MarshalYAML puts a route on one line.
func (r route) MarshalYAML() (any, error) {
	// This type has no MarshalYAML, so encoding it does not recurse.
	type fields route
	var node yaml.Node
	err := node.Encode(fields(r))
	node.Style = yaml.FlowStyle
	return &node, err
}

// file returns a grants file with this one grant, once the broker's own parser has accepted it.
func (g grant) file(name string) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	document := map[string]map[string]grant{"grants": {name: g}}
	if err := errors.Join(encoder.Encode(document), encoder.Close()); err != nil {
		return nil, err
	}
	if _, err := broker.Parse("grant", out.Bytes()); err != nil {
		return nil, fmt.Errorf("the broker would refuse the grant for %.200q (see --help for flags that change it): %w", g.BaseURL, err)
	}
	return out.Bytes(), nil
}
