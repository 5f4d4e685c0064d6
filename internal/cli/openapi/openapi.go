// Package openapi turns operations of an OpenAPI 3 description into a grant. It reads
// only the bytes that it is given, and treats them as hostile.
package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plimsoll-sandbox/plimsoll/broker"
)

// Options are the flags of plimsoll grants from-openapi, by which errors name them.
type Options struct {
	Name            string
	Callers         []string
	AllowInSessions bool

	// An operation is chosen if any of these matches it.
	Operations, Tags, Paths []string
	All                     bool
	// AllowWrites admits methods other than GET and HEAD.
	AllowWrites bool

	BaseURL string
	Headers map[string]string
	// RequestHeaders add to those that a guest may send.
	RequestHeaders []string
	// Security names a security scheme. Empty means the one that serves the most operations.
	Security      string
	CredentialEnv string
	BasicUser     string

	// MaxBytes is the size that declarations are cut down to. Zero means [DefaultMaxBytes].
	MaxBytes int
}

type importer struct {
	*Document
	Options
	host  *regexp.Regexp
	notes []string
	noted map[string]bool
}

func (im *importer) note(format string, args ...any) {
	note := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	if !im.noted[note] {
		im.noted[note], im.notes = true, append(im.notes, note)
	}
}

// Import gives a grants file that [broker.Parse] accepts. The notes, one line each, say
// what was left out and why, and come with an error too.
func (d *Document) Import(options Options) (file []byte, notes []string, err error) {
	im := &importer{Document: d, Options: options, noted: map[string]bool{}}
	file, err = im.run()
	return file, im.notes, err
}

func (im *importer) run() ([]byte, error) {
	all := im.operations()
	chosen, err := im.choose(all)
	if err != nil {
		return nil, err
	}
	var calls []*call
	for _, op := range chosen {
		calls = append(calls, &call{operation: op})
	}
	errNone := errors.New("none of the chosen operations can be granted")
	if calls = im.keep(calls, func(c *call) error { return im.express(c, all) }); len(calls) == 0 {
		return nil, errNone
	}
	g := grant{Callers: im.Callers, AllowInSessions: im.AllowInSessions, Headers: im.Headers, RequestHeaders: im.RequestHeaders}
	if g.BaseURL, calls, err = im.pickServer(calls); err != nil {
		return nil, err
	}
	if g.Credential, calls, err = im.pickCredential(calls); err != nil {
		return nil, err
	}
	calls = im.keep(calls, func(c *call) error { return im.addHeaders(c, g.Credential) })
	routes := map[string]*call{}
	calls = im.keep(calls, func(c *call) error {
		key := c.method + shape(c.route.Path)
		if first := routes[key]; first != nil {
			return fmt.Errorf("it has the same route as %s", first.operation)
		}
		routes[key], g.Routes = c, append(g.Routes, route{c.route.Method, c.route.Path, c.route.Query})
		return nil
	})
	if len(calls) == 0 {
		return nil, errNone
	}
	if g.Credential == nil {
		im.note("the grant has no credential, because the description defines none for these operations: add --credential-env if the API wants a bearer token")
	}
	im.noteOverlaps(calls, all)
	im.host = hostPattern(g.BaseURL)
	g.Description, g.Declarations = im.prose(im.root.object("info").text("title")), im.declare(calls)
	return g.file(im.Name)
}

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
}

// MarshalYAML puts a route on one line.
func (r route) MarshalYAML() (any, error) {
	type fields route
	var node yaml.Node
	err := node.Encode(fields(r))
	node.Style = yaml.FlowStyle
	return &node, err
}

func (g grant) file(name string) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(map[string]map[string]grant{"grants": {name: g}}), encoder.Close()); err != nil {
		return nil, err
	}
	if _, err := broker.Parse("grant", out.Bytes()); err != nil {
		return nil, fmt.Errorf("the broker would refuse the grant for %.200q (see --help for flags that change it): %w", g.BaseURL, err)
	}
	return out.Bytes(), nil
}
