package setup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/envfile"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
)

// This file decides the daemon's settings.

const (
	domainVariable = "PLIMSOLL_ACME_DOMAIN"
	imageVariable  = "SANDBOX_GVISOR_IMAGE"
	// callerVariable is setup's own note, for a first run that fails before it has made the caller.
	callerVariable = "SETUP_FIRST_CALLER"
	quotaVariable  = "PLIMSOLL_MAX_STORED_BYTES"
)

// A RememberedFlag sets one of the daemon's variables. A later run that is not given the flag keeps the value.
type RememberedFlag struct{ Name, Variable, Usage string }

// RememberedFlags returns every such flag.
func RememberedFlags() []RememberedFlag {
	return []RememberedFlag{
		{"domain", domainVariable, "the server's DNS `name`, which the first run needs"},
		{"email", "PLIMSOLL_ACME_EMAIL", "a contact `address` for the certificate authority"},
		{"listen", "PLIMSOLL_ADDR", "the `address` to listen on (default :443)"},
		{"acme-url", "PLIMSOLL_ACME_URL", "the `URL` of an ACME directory (default Let's Encrypt's)"},
		{"acme-ca-file", "PLIMSOLL_ACME_CA_FILE", "a PEM `file` to trust for that URL"},
		{"ca-file", "PLIMSOLL_CA_FILE", "a PEM `file` with the root of the daemon's certificate, if that is not a public one"},
	}
}

// planSettings works the settings out from the flags, the last run's file and the operator's. It writes nothing.
func (in *installer) planSettings() error {
	earlier, err := readVariables(in.paths.setupFile)
	if err != nil {
		return err
	}
	in.overrides, err = readVariables(in.paths.operatorFile)
	if err != nil {
		return err
	}
	in.Caller = cmp.Or(in.Caller, earlier[callerVariable], "app")
	in.variables = map[string]string{
		callerVariable:             in.Caller,
		"SANDBOX_PROVIDER":         "gvisor",
		"PLIMSOLL_HARDENED":        "on",
		"PLIMSOLL_MIN_ISOLATION":   "kernel",
		"PLIMSOLL_ADDR":            ":443",
		"PLIMSOLL_STATE_DIR":       filepath.Join(in.paths.data, "state"),
		"PLIMSOLL_CACHE_DIR":       filepath.Join(in.paths.data, "cache"),
		"PLIMSOLL_CALLERS_FILE":    filepath.Join(in.paths.config, "callers.yaml"),
		"PLIMSOLL_GRANTS_FILE":     filepath.Join(in.paths.config, "grants.yaml"),
		"PLIMSOLL_RUNS_PER_SECOND": "200",
		quotaVariable:              cmp.Or(earlier[quotaVariable], storageQuota(in.paths.data)),
	}
	for _, flag := range RememberedFlags() {
		if err := in.applyFlag(flag, earlier[flag.Variable]); err != nil {
			return fmt.Errorf("--%s: %w", flag.Name, err)
		}
	}
	if in.variables[domainVariable] == "" {
		return errors.New("give --domain, with the DNS name by which clients will reach this server")
	}
	in.variables[domainVariable], err = settings.ParseDomain(in.variables[domainVariable])
	if err != nil {
		return fmt.Errorf("--domain: %w", err)
	}
	in.settings, err = settings.FromVariables(in.variables, in.overrides)
	if err != nil {
		return fmt.Errorf("the daemon would not start with %s: %w", in.paths.operatorFile, err)
	}
	return nil
}

// readVariables takes a missing file for an empty one.
func readVariables(path string) (map[string]string, error) {
	variables, err := envfile.Read(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w: run setup with sudo", err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]string{}, nil
	}
	return variables, err
}

// applyFlag sets a flag's variable. A flag that is given as empty brings the default back.
func (in *installer) applyFlag(flag RememberedFlag, earlier string) (err error) {
	value, given := in.Variables[flag.Variable]
	if !given {
		value = earlier
	}
	if value == "" {
		return nil
	}
	// The daemon runs in another folder than this command.
	if strings.HasSuffix(flag.Variable, "_FILE") {
		value, err = filepath.Abs(value)
		if err != nil {
			return err
		}
	}
	if override := in.overrides[flag.Variable]; given && override != "" && override != value {
		return fmt.Errorf("it would have no effect, because %s sets %s", in.paths.operatorFile, flag.Variable)
	}
	in.variables[flag.Variable] = value
	alone := map[string]string{flag.Variable: value}
	if _, err := envfile.Format(alone); err != nil {
		return err
	}
	_, err = settings.FromVariables(alone)
	return err
}

// storageQuota returns half of the disk that the parts will leave free, so that one caller cannot fill it, up to the daemon's own default.
func storageQuota(dir string) string {
	gibibytes := min(max(((freeBytes(dir)-roomToCopy)/2)>>30, 1), 64)
	return strconv.FormatInt(gibibytes, 10) + "GiB"
}

// domain returns the daemon's name. An operator who brings a certificate empties the variable, and the name stays.
func (in *installer) domain() string {
	return cmp.Or(in.settings.ACME.Domain, in.variables[domainVariable])
}

// url returns the daemon's address for clients.
func (in *installer) url() string {
	_, port, _ := net.SplitHostPort(in.settings.ListenAddr())
	return "https://" + strings.TrimSuffix(net.JoinHostPort(in.domain(), port), ":443")
}

// certificatePlan says in a step's description where the certificate comes from.
func (in *installer) certificatePlan() string {
	if in.settings.ACME.Domain == "" {
		return "use your certificate"
	}
	authority := cmp.Or(in.settings.ACME.URL, "Let's Encrypt")
	return fmt.Sprintf("have it keep a certificate for %s from %s (which accepts that authority's terms)", in.domain(), authority)
}
