package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// This file chooses the grant's one credential from the description's security schemes.

type credential struct {
	Env       string `yaml:"env"`
	Header    string `yaml:"header,omitempty"`
	Prefix    string `yaml:"prefix,omitempty"`
	Basic     bool   `yaml:"basic,omitempty"`
	BasicUser string `yaml:"basic_user,omitempty"`
}

// secretVariable names the environment variable that holds the secret. The name never comes from the
// description, which could otherwise have any of the daemon's secrets sent to a server of its choice.
func (o Options) secretVariable() string {
	name := strings.ToUpper(identifier(o.Name))
	return cmp.Or(o.CredentialEnv, name+"_TOKEN")
}

var errUndefined = errors.New("is not defined")

// credentialFor returns the credential for a security scheme, or says why the broker cannot send one.
func (im *importer) credentialFor(name string) (*credential, error) {
	scheme, err := im.resolve(im.root.object("components").object("securitySchemes")[name])
	if err != nil {
		return nil, err
	}
	found := &credential{Env: im.secretVariable()}
	kind := scheme.text("type")
	how := strings.ToLower(scheme.text("scheme"))
	switch {
	case scheme == nil:
		return nil, fmt.Errorf("security scheme %q %w", name, errUndefined)
	case kind == "oauth2", kind == "openIdConnect", kind == "http" && how == "bearer":
		// A bearer token is the broker's default.
	case kind == "http" && how == "basic":
		found.Basic = im.BasicUser == ""
		found.BasicUser = im.BasicUser
	case kind == "apiKey" && scheme.text("in") == "header" && scheme.text("name") != "":
		found.Header = scheme.text("name")
	case kind == "apiKey" && scheme.text("in") == "cookie" && scheme.text("name") != "":
		found.Header = "Cookie"
		found.Prefix = scheme.text("name") + "="
	case kind == "apiKey":
		return nil, fmt.Errorf("security scheme %q has its key in the %s, and the broker sends one only in a header", name, scheme.text("in"))
	default:
		return nil, fmt.Errorf("the broker does not support security scheme %q (%s)", name, strings.TrimSpace(kind+" "+how))
	}
	return found, nil
}

// schemesFor lists the usable security schemes, of which any one is enough for a call. Optional is true if the
// call can go without any. Otherwise, if there are none, the error says why.
func (im *importer) schemesFor(c *call) (names []string, optional bool, err error) {
	alternatives := im.root.list("security")
	if c.spec["security"] != nil {
		alternatives = c.spec.list("security")
	}
	optional = len(alternatives) == 0
	for _, alternative := range alternatives {
		together := asObject(alternative).keys()
		switch len(together) {
		case 0:
			optional = true
		case 1:
			if _, unusable := im.credentialFor(together[0]); errors.Is(unusable, errUndefined) {
				// Nothing says how to send it, so that is left to the flags.
				im.note("warning: %v", unusable)
				optional = true
			} else if unusable != nil {
				err = unusable
			} else {
				names = append(names, together[0])
			}
		default:
			err = fmt.Errorf("it needs %s together, and a grant has one credential", strings.Join(together, " and "))
		}
	}
	if optional || len(names) > 0 {
		err = nil
	}
	return names, optional, err
}

// pickCredential returns the credential of --security, or else the one that serves the most calls, together
// with the calls that it serves. The credential is nil if none is needed.
func (im *importer) pickCredential(calls []*call) (found *credential, _ []*call, err error) {
	scheme := im.Security
	if scheme == "" {
		served := map[string]int{}
		for _, c := range calls {
			names, _, _ := im.schemesFor(c)
			for _, name := range names {
				served[name]++
				if served[name] > served[scheme] {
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
		found = &credential{Env: im.secretVariable(), BasicUser: im.BasicUser}
	}
	return found, im.keepValid(calls, func(c *call) error {
		names, optional, err := im.schemesFor(c)
		if err != nil || optional {
			return err
		}
		// Two schemes are often one credential, such as a bearer token from either of two flows.
		for _, name := range names {
			other, _ := im.credentialFor(name)
			if found != nil && *other == *found {
				return nil
			}
		}
		return errors.New("it needs another credential than the grant's: import it apart, with --security " + names[0])
	}), nil
}
