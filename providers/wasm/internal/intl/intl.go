// Package intl gives the guest's Intl its locale data and time zones. The data stays
// here until a cell asks for it, which keeps it out of the base snapshot.
package intl

//go:generate node generate.mjs

import (
	"embed"
	"math"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // For hosts without a zone database.

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
)

//go:embed data
var data embed.FS

const (
	// maxName is longer than the name of any zone or data file.
	maxName = 64
	// maxSeconds is the limit of a JavaScript Date.
	maxSeconds = 8.64e12
)

// Functions returns the host functions that guest/wasm/intl/host.d.ts declares.
func Functions() map[string]quickjs.HostFunc {
	return map[string]quickjs.HostFunc{
		"intlData":      func(a quickjs.Args) (any, error) { return read(name(a, 0) + ".json"), nil },
		"intlZone":      func(a quickjs.Args) (any, error) { return zones()[strings.ToLower(name(a, 0))], nil },
		"intlZoneNames": func(a quickjs.Args) (any, error) { return zoneNames(name(a, 0), name(a, 1)), nil },
		"intlOffset":    func(a quickjs.Args) (any, error) { return offsetAt(name(a, 0), a.Number(1)) },
	}
}

// name returns argument i, or "" if it is too long to be a name.
func name(a quickjs.Args, i int) (text string) {
	a.View(i, func(b []byte) {
		if len(b) <= maxName {
			text = string(b)
		}
	})
	return text
}

// read returns the content of an embedded file, or "" if there is no such file.
func read(file string) string {
	content, _ := data.ReadFile("data/" + file)
	return string(content)
}

// zoneNames returns the JSON of a zone's display names in a locale, or "" if it has none. Each
// line of the file has a canonical zone, a space, and the JSON.
func zoneNames(locale, canonical string) string {
	_, after, _ := strings.Cut("\n"+read("zones-"+locale+".txt"), "\n"+canonical+" ")
	names, _, _ := strings.Cut(after, "\n")
	return names
}

// A zone has its name in the zone database, and the name that Node reports for it.
type zone struct {
	Name      string `json:"name"`
	Canonical string `json:"canonical"`
}

// zones returns every known zone, by its name in lower case.
var zones = sync.OnceValue(func() map[string]zone {
	all := map[string]zone{}
	for line := range strings.Lines(read("zones.txt")) {
		name, canonical, _ := strings.Cut(strings.TrimSpace(line), " ")
		all[strings.ToLower(name)] = zone{name, canonical}
	}
	return all
})

// offsetAt returns a zone's offset from UTC at a Unix time, and the times from which
// and until which it holds, all in seconds.
func offsetAt(name string, seconds float64) ([3]int64, error) {
	// Only a listed name reaches LoadLocation, which would take "Local" or a file's name.
	known, ok := zones()[strings.ToLower(name)]
	if !ok || math.IsNaN(seconds) || math.Abs(seconds) > maxSeconds {
		return [3]int64{}, &quickjs.Throw{Type: "RangeError", Message: "Invalid time zone or time value"}
	}
	location, err := time.LoadLocation(known.Name)
	if err != nil {
		return [3]int64{}, &quickjs.Throw{Type: "RangeError", Message: "No rules for the time zone " + known.Name}
	}
	at := time.Unix(int64(math.Floor(seconds)), 0).In(location)
	_, offset := at.Zone()
	span := [3]int64{int64(offset), -maxSeconds, maxSeconds}
	from, until := at.ZoneBounds()
	if !from.IsZero() {
		span[1] = from.Unix()
	}
	if !until.IsZero() {
		span[2] = until.Unix()
	}
	return span, nil
}
