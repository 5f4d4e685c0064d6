// Package openapi turns operations of an OpenAPI 3 description into a grant, with TypeScript declarations that
// tell a model how to call them. It reads only the bytes that it is given, and treats them as hostile.
package openapi

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Options are the flags of `plimsoll grants from-openapi`, whose help says what each means. Errors name them
// by their flags.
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

// An importer is the state of one [Document.Import].
type importer struct {
	*Document
	Options
	// host matches the API's address, which must stay out of what a model reads. It is set once the server is
	// chosen.
	host  *regexp.Regexp
	notes []string
	noted map[string]bool
}

// note adds a line for the user, unless it is there already.
func (im *importer) note(format string, args ...any) {
	note := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	if !im.noted[note] {
		im.noted[note] = true
		im.notes = append(im.notes, note)
	}
}

// Import returns a grants file that the broker accepts. The notes, one line each, say what was left out and
// why. They are returned even with an error.
func (d *Document) Import(options Options) (file []byte, notes []string, err error) {
	im := &importer{Document: d, Options: options, noted: map[string]bool{}}
	file, err = im.run()
	return file, im.notes, err
}

// run narrows the chosen operations in steps. Each step drops those that the grant cannot serve, with a note.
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
	calls = im.keepValid(calls, func(c *call) error { return im.fillCall(c, all) })
	if len(calls) == 0 {
		return nil, errNone
	}
	g := grant{
		Callers:         im.Callers,
		AllowInSessions: im.AllowInSessions,
		Headers:         im.Headers,
		RequestHeaders:  im.RequestHeaders,
	}
	g.BaseURL, calls, err = im.pickServer(calls)
	if err != nil {
		return nil, err
	}
	g.Credential, calls, err = im.pickCredential(calls)
	if err != nil {
		return nil, err
	}
	calls = im.keepValid(calls, func(c *call) error { return im.addHeaders(c, g.Credential) })
	routes := map[string]*call{}
	calls = im.keepValid(calls, func(c *call) error {
		key := c.method + shape(c.route.Path)
		if first := routes[key]; first != nil {
			return fmt.Errorf("it has the same route as %s", first.operation)
		}
		routes[key] = c
		g.Routes = append(g.Routes, newRoute(c.route))
		return nil
	})
	if len(calls) == 0 {
		return nil, errNone
	}
	if g.Credential == nil {
		im.note("the grant has no credential, because the description defines none for these operations: add --credential-env if the API wants a bearer token")
	}
	im.noteOverlaps(calls, all)
	im.noteUnfinished(calls)
	im.host = hostPattern(g.BaseURL)
	g.Description = im.modelText(im.root.object("info").text("title"))
	g.Declarations = im.declare(calls)
	return g.file(im.Name)
}
