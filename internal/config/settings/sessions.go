package settings

import "github.com/plimsoll-sandbox/plimsoll/sessions"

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
