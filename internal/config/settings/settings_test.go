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
	if got := Unknown([]string{"HOME=/", "PLIMSOLL_ADDR=x", "PLIMSOLL_COLOUR=red", "PLIMSOLL_SERVICE_HOST=x"}); !slices.Equal(got, []string{"PLIMSOLL_COLOUR"}) {
		t.Error("got", got)
	}
}

func TestANearMissNamesBoth(t *testing.T) {
	for typed, meant := range map[string]string{
		"PLIMSOLL_MIN_ISOLATON":      "PLIMSOLL_MIN_ISOLATION",
		"PLIMSOLL_MINIMUM_ISOLATION": "PLIMSOLL_MIN_ISOLATION",
		"PLIMSOL_MIN_ISOLATION":      "PLIMSOLL_MIN_ISOLATION",
		"SANDBOX_MIN_ISOLATION":      "PLIMSOLL_MIN_ISOLATION",
		"plimsoll_min_isolation":     "PLIMSOLL_MIN_ISOLATION",
		"PLIMSOLL_HARDEND":           "PLIMSOLL_HARDENED", //nolint:misspell // That is the point.
		"PLIMSOLL_PROVIDER":          "SANDBOX_PROVIDER",
		"PLIMSOLL_ADRD":              "PLIMSOLL_ADDR",
		"SANDBOX_DOCKER_RUNTME":      "SANDBOX_DOCKER_RUNTIME",
	} {
		if err := NearMisses([]string{typed + "=secret"}); err == nil || !strings.Contains(err.Error(), typed+" is not a setting: did you mean "+meant+"?") {
			t.Errorf("%s gave %v", typed, err)
		}
	}
	innocent := []string{
		"PATH=x", "PLIMSOLL_MIN_ISOLATON=", "PLIMSOLL_TOKEN_2=x", "PLIMSOLL_UID=1", "PLIMSOLLD_BIN=x", "SANDBOX_URL=x", "SANDBOX_TOKEN=x",
		"PLIMSOLL_SERVICE_HOST=x", "PLIMSOLL_SERVICE_PORT=1", "PLIMSOLL_SERVICE_PORT_HTTP=1", "PLIMSOLL_PORT=x",
		"PLIMSOLL_PORT_8750_TCP=x", "PLIMSOLL_PORT_8750_TCP_ADDR=x", "PLIMSOLL_METRICS_PORT=x",
	}
	for _, s := range new(Settings).table() {
		innocent = append(innocent, s.name+"=x")
	}
	if err := NearMisses(innocent); err != nil {
		t.Error(err)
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
