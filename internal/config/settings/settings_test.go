package settings

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func load(env map[string]string) (*Settings, error) {
	return Load(func(name string) string { return env[name] })
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	s, err := load(map[string]string{
		"SANDBOX_PROVIDER": "WASM\r", "PLIMSOLL_MIN_ISOLATION": " Kernel", "PLIMSOLL_SESSION_EXPIRY": "1.5d", "PLIMSOLL_SESSIONS": "false",
	})
	if err != nil || s.Provider != "wasm" || s.MinimumIsolation != sandbox.IsolationKernel || s.SessionExpiry != 36*time.Hour || !s.DisableSessions {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestEveryBadValueIsNamedAtOnce(t *testing.T) {
	env := map[string]string{
		"SANDBOX_PROVIDER": "wsam", "PLIMSOLL_MIN_ISOLATION": "kernal", "PLIMSOLL_MAX_FILES": "0",
		"PLIMSOLL_MAX_TIMEOUT": "30", "PLIMSOLL_RUNS_PER_SECOND": "NaN", "PLIMSOLL_TLS_CERT": "cert.pem",
	}
	_, err := load(env)
	for name := range env {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s is not in %v", name, err)
		}
	}
}

func TestUnknown(t *testing.T) {
	if got := Unknown([]string{"HOME=/", "PLIMSOLL_ADDR=x", "PLIMSOLL_MIN_ISOLATON=vm"}); !slices.Equal(got, []string{"PLIMSOLL_MIN_ISOLATON"}) {
		t.Error("got", got)
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("1.5d")
	f.Fuzz(func(t *testing.T, text string) {
		var d time.Duration
		if duration(&d)(text) == nil && d < time.Millisecond {
			t.Errorf("%q became %s", text, d)
		}
	})
}
