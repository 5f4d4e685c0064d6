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

// missing lists safeguards.
type missing []string

func (m *missing) unless(holds bool, format string, args ...any) {
	if !holds {
		*m = append(*m, fmt.Sprintf(format, args...))
	}
}

// openHardened starts the provider, or lists every safeguard that is missing. It fetches and builds nothing.
func openHardened(ctx context.Context, s *settings.Settings) (*sandbox.Provider, error) {
	var m missing
	var desc sandbox.Description
	provider, err := backends.Open(ctx, s, backends.Options{Kubernetes: cluster.Open})
	if m.unless(err == nil, "the provider did not start, so it proved no tier: %v", err); err == nil {
		desc = provider.Describe()
		m.unless(desc.Isolation >= sandbox.IsolationKernel, "the tier is %s, which is below kernel: use gVisor or a virtual machine (docs/isolation.md)", desc.Isolation)
	}
	m.unless(s.TLSCert != "", "there is no TLS: set PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY")
	m.unless(s.Token == "" || len(s.Token) >= minTokenLength, "PLIMSOLL_TOKEN is short enough to guess: use at least %d random characters", minTokenLength)
	m.image(s, desc.Evidence.Digest)
	m.unless(s.RunsPerSecond > 0, "there is no quota on runs: set PLIMSOLL_RUNS_PER_SECOND")
	m.unless(s.DisableSessions || s.MaxSessions > 0, "the quota on sessions has not been chosen: set PLIMSOLL_MAX_SESSIONS")
	m.unless(s.DisableSessions || s.MaxStoredBytes > 0, "the quota on storage has not been chosen: set PLIMSOLL_MAX_STORED_BYTES")
	m.permissions(s)
	if len(m) == 0 {
		return provider, nil
	}
	if err == nil {
		_ = provider.Close()
	}
	return nil, errors.New("PLIMSOLL_HARDENED is on, and these safeguards are missing:\n  - " + strings.Join(m, "\n  - "))
}

func (m *missing) image(s *settings.Settings, digest string) {
	pinned := regexp.MustCompile(`(^|@)sha256:[0-9a-f]{64}$`).MatchString
	switch s.Provider {
	case "docker":
		m.unless(pinned(s.DockerImage), "the image is not pinned: set SANDBOX_DOCKER_IMAGE to %s", cmp.Or(digest, "its ID or digest"))
	case "kubernetes":
		m.unless(pinned(s.Kubernetes.Image), "the image is not pinned: set SANDBOX_KUBERNETES_IMAGE to NAME@%s", cmp.Or(digest, "DIGEST"))
	case "e2b":
		m.unless(digest == "" || digest == "sha256:"+record.Hash([]byte(s.E2B.Template)), "the template is not pinned: set SANDBOX_E2B_TEMPLATE to its ID, not its name")
	}
}

// permissions lets a file's group read it, as a Kubernetes secret needs.
func (m *missing) permissions(s *settings.Settings) {
	callersFile, stateDir := s.CallersFile, s.StateDir
	if callersFile == "" && s.Token == "" {
		callersFile, _ = callers.DefaultPath()
	}
	if s.DatabaseURL != "" || s.DisableStore || s.DisableSessions {
		stateDir = ""
	} else if stateDir == "" {
		stateDir, _ = defaultStateDir()
	}
	for _, path := range []string{callersFile, s.GrantsFile, s.TLSKey, stateDir} {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // It is not set, or will be made, or is missed by what needs it.
		}
		if err == nil {
			err = privatefs.CheckSecret(path, info)
		}
		m.unless(err == nil, "loose permissions: %v", err)
	}
}
