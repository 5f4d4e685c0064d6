package settings

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

// SessionsConfig returns the quotas and idle times of sessions. With a nil store, sessions are held in memory.
func (s *Settings) SessionsConfig(store sessions.Store) sessions.Config {
	return sessions.Config{
		Store:               store,
		MaxPerOwner:         s.MaxSessions,
		MaxPerUser:          s.MaxUserSessions,
		BytesPerOwner:       s.MaxStoredBytes,
		BytesPerUser:        s.MaxUserStoredBytes,
		SleepAfter:          s.SleepAfter,
		ReleaseAfter:        s.ReleaseAfter,
		EarlierStates:       s.EarlierStates,
		PauseLimit:          s.PauseLimit,
		CheckpointEveryCall: s.Checkpoint == "every-call",
		Expiry:              s.SessionExpiry,
		UploadExpiry:        s.UploadExpiry,
	}
}

// StateFolder returns PLIMSOLL_STATE_DIR, or its default. That follows the XDG convention, for which the os package
// has no function.
func (s *Settings) StateFolder() (string, error) {
	if s.StateDir != "" {
		return s.StateDir, nil
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "plimsoll"), nil
	}
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, "plimsoll", "state"), err
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "plimsoll"), err
}
