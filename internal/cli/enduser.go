package cli

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// endUserFlags say whom code runs for, so that a grant which binds a user can be tried from a terminal.
type endUserFlags struct {
	name       string
	attributes map[string]string
	// credentials are the values of --credential.
	credentials []string
}

func (f *endUserFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.name, "user", "", "the `name` of the session's end user")
	cmd.Flags().Func("attribute", "give the session an attribute, as `NAME=VALUE`; may be repeated", f.addAttribute)
}

// addCredentialFlag is for a command that runs the code itself.
func (f *endUserFlags) addCredentialFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.credentials, "credential", nil, "send the secret that is in a variable, as `GRANT=VARIABLE`; may be repeated")
}

// needsSession reports whether the flags give anything that only a session can have.
func (f *endUserFlags) needsSession() bool { return f.name != "" || f.attributes != nil }

func (f *endUserFlags) addAttribute(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found {
		return errors.New("write it like tenant=acme")
	}
	if f.attributes == nil {
		f.attributes = map[string]string{}
	}
	f.attributes[name] = value
	return nil
}

// readCredentials returns the secrets that --credential names. It takes variables, because other users can
// read a command line. Its errors quote nothing, in case a secret was given all the same.
func (f *endUserFlags) readCredentials() (sandbox.Credentials, error) {
	credentials := sandbox.Credentials{}
	for _, text := range f.credentials {
		grant, variable, _ := strings.Cut(text, "=")
		credentials[grant] = strings.TrimSpace(os.Getenv(variable))
		if credentials[grant] == "" {
			return nil, errors.New("--credential takes a grant and the name of a variable that is set, like crm=CRM_TOKEN")
		}
	}
	return credentials, nil
}

func joinAttributes(attributes map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		pairs = append(pairs, name+"="+attributes[name])
	}
	return strings.Join(pairs, ",")
}
