package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// firstServer gives the URL of the first server that any of the levels lists.
func firstServer(levels ...object) string {
	for _, level := range levels {
		if servers := level.list("servers"); len(servers) > 0 {
			server := asObject(servers[0])
			var defaults []string
			for name, variable := range server.object("variables") {
				if value := asObject(variable)["default"]; value != nil && len(fmt.Sprint(value)) <= maxURL {
					defaults = append(defaults, "{"+name+"}", fmt.Sprint(value))
				}
			}
			address := fmt.Sprintf("%.*s", maxURL, server.text("url"))
			return strings.TrimRight(strings.NewReplacer(defaults...).Replace(address), "/")
		}
	}
	return ""
}

const maxURL = 2048

// pickServer gives the base URL, and keeps the calls that belong to it.
func (im *importer) pickServer(calls []*call) (string, []*call, error) {
	serverOf := func(c *call) string { return firstServer(c.spec, c.item, im.root) }
	given := strings.TrimRight(im.BaseURL, "/")
	server := serverOf(calls[0])
	for _, preferred := range []string{firstServer(im.root), given} {
		if preferred != "" && slices.ContainsFunc(calls, func(c *call) bool { return serverOf(c) == preferred }) {
			server = preferred
		}
	}
	if given == "" && (!strings.Contains(server, "://") || strings.Contains(server, "{")) {
		return "", nil, fmt.Errorf("its server %.200q is not a whole URL: give one with --base-url", server)
	}
	return cmp.Or(given, server), im.keep(calls, func(c *call) error {
		if own := serverOf(c); own != server {
			return fmt.Errorf("its server is %.200q, and a grant has only one", own)
		}
		return nil
	}), nil
}

// hostPattern matches the API's address in a text, or nothing if it has no host.
func hostPattern(baseURL string) *regexp.Regexp {
	address, err := url.Parse(baseURL)
	if err != nil || address.Hostname() == "" {
		return regexp.MustCompile(`\b\B`)
	}
	name := regexp.QuoteMeta(strings.ToValidUTF8(address.Hostname(), ""))
	return regexp.MustCompile(`(?i)(https?://)?\b` + name + `\b(:\d+)?`)
}

// prose gives a text of the description as a model may see it: without the API's address.
func (im *importer) prose(text string) string {
	return oneLine(im.host.ReplaceAllString(text, "(the API)"))
}

type credential struct {
	Env       string `yaml:"env"`
	Header    string `yaml:"header,omitempty"`
	Prefix    string `yaml:"prefix,omitempty"`
	Basic     bool   `yaml:"basic,omitempty"`
	BasicUser string `yaml:"basic_user,omitempty"`
}

// variable never comes from the description, which could otherwise have any of the
// daemon's secrets sent to a server of its choice.
func (o Options) variable() string {
	name := strings.ToUpper(identifier(o.Name))
	return cmp.Or(o.CredentialEnv, name+"_TOKEN")
}

var errUndefined = errors.New("is not defined")

func (im *importer) credentialFor(name string) (*credential, error) {
	scheme, err := im.resolve(im.root.object("components").object("securitySchemes")[name])
	if err != nil {
		return nil, err
	}
	found := &credential{Env: im.variable()}
	switch kind, how := scheme.text("type"), strings.ToLower(scheme.text("scheme")); {
	case scheme == nil:
		return nil, fmt.Errorf("security scheme %q %w", name, errUndefined)
	case kind == "oauth2", kind == "openIdConnect", kind == "http" && how == "bearer":
	case kind == "http" && how == "basic":
		found.Basic, found.BasicUser = im.BasicUser == "", im.BasicUser
	case kind == "apiKey" && scheme.text("in") == "header" && scheme.text("name") != "":
		found.Header = scheme.text("name")
	case kind == "apiKey" && scheme.text("in") == "cookie" && scheme.text("name") != "":
		found.Header, found.Prefix = "Cookie", scheme.text("name")+"="
	case kind == "apiKey":
		return nil, fmt.Errorf("security scheme %q has its key in the %s, and the broker sends one only in a header", name, scheme.text("in"))
	default:
		return nil, fmt.Errorf("the broker does not support security scheme %q (%s)", name, strings.TrimSpace(kind+" "+how))
	}
	return found, nil
}

// schemesFor lists the usable schemes that are each enough for a call. The error says
// why there is none, unless the call needs none.
func (im *importer) schemesFor(c *call) (names []string, open bool, err error) {
	alternatives := im.root.list("security")
	if c.spec["security"] != nil {
		alternatives = c.spec.list("security")
	}
	open = len(alternatives) == 0
	for _, alternative := range alternatives {
		switch together := asObject(alternative).keys(); len(together) {
		case 0:
			open = true
		case 1:
			if _, unusable := im.credentialFor(together[0]); errors.Is(unusable, errUndefined) {
				// Nothing says how to send it, so that is left to the flags.
				im.note("warning: %v", unusable)
				open = true
			} else if unusable != nil {
				err = unusable
			} else {
				names = append(names, together[0])
			}
		default:
			err = fmt.Errorf("it needs %s together, and a grant has one credential", strings.Join(together, " and "))
		}
	}
	if open || len(names) > 0 {
		err = nil
	}
	return names, open, err
}

// pickCredential gives the credential that serves the most calls, and keeps those.
func (im *importer) pickCredential(calls []*call) (found *credential, _ []*call, err error) {
	scheme := im.Security
	if scheme == "" {
		served := map[string]int{}
		for _, c := range calls {
			names, _, _ := im.schemesFor(c)
			for _, name := range names {
				if served[name]++; served[name] > served[scheme] {
					scheme = name
				}
			}
		}
	}
	switch {
	case scheme != "":
		if found, err = im.credentialFor(scheme); err != nil {
			return nil, nil, err
		}
	case im.CredentialEnv != "" || im.BasicUser != "":
		found = &credential{Env: im.variable(), BasicUser: im.BasicUser}
	}
	return found, im.keep(calls, func(c *call) error {
		names, open, err := im.schemesFor(c)
		// Two schemes are often one credential, such as a bearer token from either of two flows.
		if err != nil || open || slices.ContainsFunc(names, func(name string) bool {
			other, _ := im.credentialFor(name)
			return found != nil && *other == *found
		}) {
			return err
		}
		return errors.New("it needs another credential than the grant's: import it apart, with --security " + names[0])
	}), nil
}
