package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/privatefs"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/backends/cluster"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A checklist has a line for each safeguard that a hardened daemon lacks.
type checklist []string

// require adds a line to the list unless the safeguard holds.
func (missing *checklist) require(holds bool, format string, args ...any) {
	if !holds {
		*missing = append(*missing, fmt.Sprintf(format, args...))
	}
}

// openHardened starts the provider for PLIMSOLL_HARDENED, or fails with a list of every safeguard that is
// missing. It fetches and builds nothing.
func openHardened(ctx context.Context, s *settings.Settings) (*sandbox.Provider, error) {
	var missing checklist
	var desc sandbox.Description
	provider, err := backends.Open(ctx, s, backends.Options{Kubernetes: cluster.Open})
	missing.require(err == nil, "the provider did not start, so it proved no tier: %v", err)
	if err == nil {
		desc = provider.Describe()
		missing.require(desc.Isolation >= sandbox.IsolationKernel, "the tier is %s, which is below kernel: use gVisor or a virtual machine (docs/isolation.md)", desc.Isolation)
	}
	missing.require(s.Provider != "gvisor" || !s.GVisor.Rootless, "no cgroup limits a box: run as root, without SANDBOX_GVISOR_ROOTLESS")
	missing.require(s.HasTLS(), "there is no TLS: set PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY, or PLIMSOLL_ACME_DOMAIN")
	missing.require(s.Token == "" || len(s.Token) >= minTokenLength, "PLIMSOLL_TOKEN is short enough to guess: use at least %d random characters", minTokenLength)
	missing.requirePinnedImage(s, desc.Evidence.Digest)
	missing.require(s.RunsPerSecond > 0, "there is no quota on runs: set PLIMSOLL_RUNS_PER_SECOND")
	missing.require(s.DisableSessions || s.MaxStoredBytes > 0, "the quota on storage has not been chosen: set PLIMSOLL_MAX_STORED_BYTES")
	missing.requirePrivateFiles(s)
	if len(missing) == 0 {
		return provider, nil
	}
	if err == nil {
		_ = provider.Close()
	}
	return nil, errors.New("PLIMSOLL_HARDENED is on, and these safeguards are missing:\n  - " + strings.Join(missing, "\n  - "))
}

// requirePinnedImage checks that the boxes' image is named in a way that cannot come to mean another. Digest
// is that of the image in use, or empty if the provider did not start.
func (missing *checklist) requirePinnedImage(s *settings.Settings, digest string) {
	pinned := regexp.MustCompile(`(^|@)sha256:[0-9a-f]{64}$`).MatchString
	switch s.Provider {
	case "gvisor":
		missing.require(pinned(s.GVisor.Image), "the image is not pinned: set SANDBOX_GVISOR_IMAGE to %s", cmp.Or(digest, "its root file system's digest"))
	case "docker":
		missing.require(pinned(s.DockerImage), "the image is not pinned: set SANDBOX_DOCKER_IMAGE to %s", cmp.Or(digest, "its ID or digest"))
	case "kubernetes":
		missing.require(pinned(s.Kubernetes.Image), "the image is not pinned: set SANDBOX_KUBERNETES_IMAGE to NAME@%s", cmp.Or(digest, "DIGEST"))
	case "e2b":
		// E2B's digest is the hash of the template's ID, so it matches only if the setting is that ID.
		isID := digest == "sha256:"+record.Hash([]byte(s.E2B.Template))
		missing.require(digest == "" || isID, "the template is not pinned: set SANDBOX_E2B_TEMPLATE to its ID, not its name")
	case "", "disabled", "wasm":
		// These have no image, and are refused for their tier.
	default:
		missing.require(false, "hardened mode cannot tell whether the %s provider's image is pinned", s.Provider)
	}
}

// requirePrivateFiles checks the files that hold secrets or decide access. Their group may read them, because
// a Kubernetes secret is mounted that way.
func (missing *checklist) requirePrivateFiles(s *settings.Settings) {
	callersFile := s.CallersFile
	stateDir, _ := s.StateFolder()
	if callersFile == "" && s.Token == "" {
		callersFile, _ = callers.DefaultPath()
	}
	if s.DatabaseURL != "" || s.DisableStore || s.DisableSessions {
		stateDir = ""
	}
	paths := []string{callersFile, s.GrantsFile, s.TLSKey, s.EncryptionKeyFile, stateDir}
	if s.ACME.Domain != "" {
		acmeDir, _ := s.ACMEFolder()
		paths = append(paths, acmeDir)
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // The path is not set, or will be made later, or its absence is reported elsewhere.
		}
		if err == nil {
			err = privatefs.CheckSecret(path, info)
		}
		missing.require(err == nil, "loose permissions: %v", err)
	}
}
