package settings

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/envfile"
)

// These files have the settings of the daemon that `plimsoll setup` installs. Setup rewrites the first, and the
// second is the operator's, whose values win.
const (
	SetupFile    = "etc/plimsoll/setup.env"
	OperatorFile = "etc/plimsoll/plimsoll.env"
)

// FromInstallation returns the settings of the daemon that is installed under root, which is usually "/". It
// ignores this process's environment. The error wraps [fs.ErrNotExist] if there is no installation, and
// [fs.ErrPermission] if there is one that this user cannot read.
func FromInstallation(root string) (*Settings, error) {
	fromSetup, setupErr := envfile.Read(filepath.Join(root, SetupFile))
	fromOperator, operatorErr := envfile.Read(filepath.Join(root, OperatorFile))
	for _, err := range []error{setupErr, operatorErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if setupErr != nil && operatorErr != nil {
		return nil, operatorErr
	}
	return FromVariables(fromSetup, fromOperator)
}

// FromVariables is like [FromEnv] for sets of variables. A value in a later set wins, even an empty one.
func FromVariables(sets ...map[string]string) (*Settings, error) {
	merged := map[string]string{}
	for _, set := range sets {
		maps.Copy(merged, set)
	}
	var environ []string
	for name, value := range merged {
		environ = append(environ, name+"="+value)
	}
	s, err := Load(func(name string) string { return merged[name] })
	return s, errors.Join(NearMisses(environ), err)
}
