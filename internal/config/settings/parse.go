package settings

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
)

// FromEnv is [Load] for the process's environment. It also fails on a variable that is a near miss of a
// setting, since a mistyped floor would otherwise be no floor.
func FromEnv() (*Settings, error) {
	s, err := Load(os.Getenv)
	return s, errors.Join(NearMisses(os.Environ()), err)
}

// Load parses the variables, and reports every bad one at once. An empty variable
// counts as unset.
func Load(getenv func(string) string) (*Settings, error) {
	s := &Settings{}
	var problems []error
	for _, setting := range s.table() {
		if value := strings.TrimSpace(getenv(setting.name)); value != "" {
			if err := setting.parse(value); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", setting.name, err))
			}
		}
	}
	if limits := s.Limits.WithDefaults(); limits.DefaultTimeout > limits.MaxTimeout {
		problems = append(problems, errors.New("PLIMSOLL_DEFAULT_TIMEOUT is more than PLIMSOLL_MAX_TIMEOUT"))
	}
	problems = append(problems, s.checkTLS())
	return s, errors.Join(problems...)
}

// into returns a setting's parser, which stores what parse returns in target. Each function below returns such
// a parser, for one type of value.
func into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(value string) (err error) {
		*target, err = parse(value)
		return err
	}
}

func plain(target *string) func(string) error {
	return into(target, func(value string) (string, error) { return value, nil })
}

// list takes words with commas or spaces between them.
func list(target *[]string) func(string) error {
	return into(target, func(text string) ([]string, error) { return strings.Fields(strings.ReplaceAll(text, ",", " ")), nil })
}

func text(target encoding.TextUnmarshaler) func(string) error {
	return func(value string) error { return target.UnmarshalText([]byte(value)) }
}

func bytes(target *int64) func(string) error { return into(target, size.Parse) }

func oneOf(target *string, choices ...string) func(string) error {
	return into(target, func(value string) (string, error) {
		if value = strings.ToLower(value); !slices.Contains(choices, value) {
			return "", fmt.Errorf("%q is not one of %s", value, strings.Join(choices, ", "))
		}
		return value, nil
	})
}

func count(target *int) func(string) error {
	return into(target, func(value string) (int, error) {
		n, err := strconv.ParseInt(value, 10, 32)
		if err != nil || n < 1 {
			return 0, fmt.Errorf("%q is not a whole number above zero", value)
		}
		return int(n), nil
	})
}

// countOrZero is like count, but also takes 0. It stores that as -1, since a zero field means the default.
func countOrZero(target *int) func(string) error {
	return func(value string) error {
		if value == "0" {
			*target = -1
			return nil
		}
		return count(target)(value)
	}
}

func positive(target *float64) func(string) error {
	return into(target, func(value string) (float64, error) {
		f, err := strconv.ParseFloat(value, 64)
		if err != nil || !(f > 0 && f <= math.MaxInt32) {
			return 0, fmt.Errorf("%q is not a number above zero", value)
		}
		return f, nil
	})
}

// duration takes what [time.ParseDuration] does, or a whole or fractional number of days such as "7d". The
// least is a millisecond.
func duration(target *time.Duration) func(string) error {
	return into(target, func(value string) (time.Duration, error) {
		spelled, scale := value, time.Duration(1)
		if days, ok := strings.CutSuffix(value, "d"); ok {
			spelled, scale = days+"h", 24
		}
		d, err := time.ParseDuration(spelled)
		if err != nil || d > math.MaxInt64/scale || d*scale < time.Millisecond || d < 0 {
			return 0, fmt.Errorf("%q is not a length of time: write it like 500ms, 30s, 5m, 1h or 7d", value)
		}
		return d * scale, nil
	})
}

// toggle takes on or off. It stores whenOn for on, so a false whenOn suits a field such as DisableSessions.
func toggle(target *bool, whenOn bool) func(string) error {
	return into(target, func(value string) (bool, error) {
		switch strings.ToLower(value) {
		case "on", "true", "yes", "1":
			return whenOn, nil
		case "off", "false", "no", "0":
			return !whenOn, nil
		}
		return false, fmt.Errorf("%q is neither on nor off", value)
	})
}
