package daemon

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/settings"
	"github.com/plimsoll-sandbox/plimsoll/internal/daemon/console"
)

// consoleHandler returns what answers under /console/: the console, or a page which says that it is off.
func consoleHandler(s *settings.Settings) (http.Handler, error) {
	if !s.Console {
		return console.Off, nil
	}
	if s.DisableSessions {
		return nil, errors.New("PLIMSOLL_CONSOLE: the console needs sessions, and PLIMSOLL_SESSIONS is off")
	}
	handler, err := console.New()
	if err != nil {
		return nil, fmt.Errorf("PLIMSOLL_CONSOLE: %w", err)
	}
	return handler, nil
}
