package settings

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/hbollon/go-edlib"
)

// This file looks at the names of the variables that are not settings.

var (
	// fromPlatform matches what Kubernetes and Docker's links add for each service, which may well be named
	// "plimsoll" or "sandbox".
	fromPlatform = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)\w*)?)$`)
	// fullWords are the abbreviations in the settings' names, as someone might write them out.
	fullWords = strings.NewReplacer("MINIMUM_", "MIN_", "MAXIMUM_", "MAX_", "ADDRESS", "ADDR", "DIRECTORY", "DIR", "CERTIFICATE", "CERT")
)

const ownPrefix, providerPrefix = "PLIMSOLL_", "SANDBOX_"

func hasOurPrefix(name string) bool {
	return strings.HasPrefix(name, ownPrefix) || strings.HasPrefix(name, providerPrefix)
}

// strangers returns the names in environ that have a value, and are neither settings nor a platform's.
func strangers(environ []string, table []setting) (names []string) {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		known := slices.ContainsFunc(table, func(s setting) bool { return s.name == name })
		if value != "" && !known && !fromPlatform.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

// Unknown returns the variables in environ that have one of our prefixes but are not settings.
func Unknown(environ []string) []string {
	return slices.DeleteFunc(strangers(environ, new(Settings).table()), func(name string) bool { return !hasOurPrefix(name) })
}

// NearMisses returns an error that names each variable in environ which was probably meant as a setting.
func NearMisses(environ []string) error {
	table := new(Settings).table()
	var problems []error
	for _, name := range strangers(environ, table) {
		if meant := meantSetting(name, table); meant != "" {
			problems = append(problems, fmt.Errorf("%s is not a setting: did you mean %s? Rename it, or unset it", name, meant))
		}
	}
	return errors.Join(problems...)
}

// meantSetting returns the setting that a name is closest to, or "" if it is close to none.
func meantSetting(name string, table []setting) (meant string) {
	name = strings.ToUpper(name)
	prefix, rest, _ := strings.Cut(strings.ReplaceAll(name, "-", "_"), "_")
	if !strings.HasPrefix(name, "PL") && !strings.HasPrefix(name, "SA") {
		return "" // This spares the comparing for nearly every variable.
	}
	rest = fullWords.Replace(rest)
	best := math.MaxInt
	for _, s := range table {
		if !hasOurPrefix(s.name) {
			continue
		}
		if numbered, ok := strings.CutPrefix(name, s.name); ok && numbered != "" && strings.Trim(numbered, "_0123456789") == "" {
			return "" // A name such as PLIMSOLL_TOKEN_2 is someone's own variable.
		}
		_, settingRest, _ := strings.Cut(s.name, "_")
		// Two edits turn a short name into an unrelated one.
		allowed := 1
		if len(settingRest) > 5 {
			allowed = 2
		}
		distance := edlib.OSADamerauLevenshteinDistance(prefix+"_"+rest, s.name)
		// Other programs use SANDBOX_ too, so under that prefix only the floor is taken for ours.
		if rest == settingRest && (prefix+"_" == ownPrefix || prefix+"_" == providerPrefix && strings.Contains(rest, "ISOLATION")) {
			distance = 0
		}
		if distance <= allowed && distance < best {
			best = distance
			meant = s.name
		}
	}
	return meant
}
