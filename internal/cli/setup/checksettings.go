package setup

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/cafile"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/encryption"
)

// checkSettings finds what in the operator's file would make setup fail after it has stopped a working daemon.
func (in *installer) checkSettings(context.Context) (string, error) {
	s := in.settings
	switch {
	case s.Provider != "gvisor":
		return "", fmt.Errorf("setup installs only the gvisor provider: remove SANDBOX_PROVIDER from %s", in.paths.operatorFile)
	case !s.HasTLS():
		return "", fmt.Errorf("%s turns ACME off and gives no certificate: set PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY there", in.paths.operatorFile)
	case s.CallersFile == "" || s.CacheDir == "" || s.StateDir == "":
		return "", fmt.Errorf("remove the empty PLIMSOLL_CALLERS_FILE, PLIMSOLL_CACHE_DIR or PLIMSOLL_STATE_DIR from %s", in.paths.operatorFile)
	}
	_, badKey := encryption.ReadKeys(s.EncryptionKeyFile)
	problems := slices.Concat([]error{badKey}, in.pathProblems(), trustProblems(s), in.hardeningProblems())
	found := fmt.Sprintf("a caller may store %s and make %g runs a second", size.Format(s.MaxStoredBytes), s.RunsPerSecond)
	if s.GVisor.Image != "" || s.GVisor.Runsc != "" {
		found += fmt.Sprintf("\n%s names its own image or runsc, which setup does not upgrade", in.paths.operatorFile)
	}
	return found, errors.Join(problems...)
}

func (in *installer) pathProblems() (problems []error) {
	s := in.settings
	for _, path := range []string{s.StateDir, s.CacheDir, s.CallersFile, s.GrantsFile, s.TLSCert, s.TLSKey, s.EncryptionKeyFile} {
		if path != "" && !filepath.IsAbs(path) {
			problems = append(problems, fmt.Errorf("%s must be an absolute path, since the daemon runs in another folder", path))
		}
	}
	for _, path := range []string{s.TLSCert, s.TLSKey} {
		if path != "" && !exists(path) {
			problems = append(problems, fmt.Errorf("there is no file %s", path))
		}
	}
	for _, dir := range []string{s.StateDir, s.CacheDir} {
		isIn := func(folder string) bool { return strings.HasPrefix(filepath.Clean(dir)+"/", folder) }
		if slices.ContainsFunc([]string{"/usr/", "/etc/", "/boot/", "/home/", "/root/"}, isIn) {
			problems = append(problems, fmt.Errorf("the unit makes %s read-only to the daemon: choose a folder under /var or /srv", dir))
		}
	}
	return problems
}

// trustProblems checks the roots that the daemon trusts for its authority, and that setup trusts for the daemon.
func trustProblems(s *settings.Settings) (problems []error) {
	for _, path := range []string{s.CAFile, s.ACME.CAFile} {
		_, err := cafile.Read(path)
		problems = append(problems, err)
	}
	if s.CAFile == "" || (s.ACME.Domain != "" && s.ACME.CAFile == "") {
		if roots, err := x509.SystemCertPool(); err != nil || roots.Equal(x509.NewCertPool()) {
			problems = append(problems, errors.New("this machine trusts no certificate authority: sudo apt-get install ca-certificates"))
		}
	}
	return problems
}

// hardeningProblems lists what in the operator's file a hardened daemon refuses.
func (in *installer) hardeningProblems() (problems []error) {
	s := in.settings
	if !s.Hardened {
		return nil
	}
	for _, path := range []string{s.CallersFile, s.GrantsFile, s.TLSKey, s.EncryptionKeyFile, s.StateDir} {
		if info, err := os.Stat(path); err == nil {
			problems = append(problems, privatefs.CheckSecret(path, info))
		}
	}
	remove := func(variable, why string) {
		problems = append(problems, fmt.Errorf("remove %s from %s: %s", variable, in.paths.operatorFile, why))
	}
	if image, isSet := in.overrides[imageVariable]; isSet && !strings.HasPrefix(image, "sha256:") {
		remove(imageVariable, "a hardened daemon takes only a digest there, so give your image with --image")
	}
	if s.GVisor.Rootless {
		remove("SANDBOX_GVISOR_ROOTLESS", "a hardened daemon's boxes need cgroups")
	}
	if s.Token != "" {
		remove("PLIMSOLL_TOKEN", "this daemon's tokens are in "+s.CallersFile)
	}
	return problems
}
