package wasm_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func nodeOutput(t *testing.T, program string) []byte {
	t.Helper()
	node := exec.CommandContext(t.Context(), "node", "-")
	node.Stdin = strings.NewReader(program)
	node.Env = append(os.Environ(), "TZ=UTC", "LC_ALL=en_US.UTF-8")
	return Must(node.Output())
}

// Each case gives what Node gives, or says that it is not supported.
func TestIntlAgreesWithNode(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		Skip(t, "node is not installed")
	}
	// Locale data changes between releases, so beyond the common cases only a Node with the same data can judge.
	version := Must(os.ReadFile("internal/intl/data/version.json"))
	sameData := string(nodeOutput(t, fmt.Sprintf(
		"console.log(process.versions.cldr === %s.cldr && parseInt(process.versions.node) === 22)", version))) == "true\n"
	matrix := string(Must(os.ReadFile("testdata/intl-matrix.js")))
	provider := Wasm(t, wasm.Config{})
	const batches, size = 8, 150
	for kind, mayRefuse := range map[string]int{"common": 0, "english": 0, "numbers": 25, "dates": 25, "collation": 25} {
		t.Run(kind, func(t *testing.T) {
			if kind != "common" && !sameData {
				Skip(t, fmt.Sprintf("needs Node 22 with the locale data of %s", version))
			}
			refused := 0
			for seed := range batches {
				program := fmt.Sprintf("%s\nconsole.log(JSON.stringify(matrix(%q, %d, %d)))", matrix, kind, 7919*(seed+1), size)
				req := JS(program)
				req.Timeout = time.Minute
				res := Must(Session(t, provider).Run(t.Context(), req))
				var got, want [size][2]string
				if err := json.Unmarshal(res.Stdout.Head, &got); err != nil || res.Outcome != sandbox.OutcomeOK {
					t.Fatalf("got %s, %+v, %v", res.Outcome, res.Error, err)
				}
				if err := json.Unmarshal(nodeOutput(t, program), &want); err != nil {
					t.Fatal(err)
				}
				for i, c := range got {
					if c[1] == "unsupported RangeError" && mayRefuse > 0 {
						refused++
					} else if c != want[i] {
						t.Errorf("%s\n got %s\nwant %s", c[0], c[1], want[i][1])
					}
				}
			}
			if 100*refused > mayRefuse*batches*size {
				t.Errorf("%d cases were refused, which is over %d%%", refused, mayRefuse)
			}
		})
	}
}

func TestIntlSaysWhatItSupports(t *testing.T) {
	session := Session(t, Wasm(t, wasm.Config{}))
	for code, words := range map[string]string{
		`(1).toLocaleString("ja-JP")`:                                     "en-US, en-GB",
		`(1).toLocaleString(["ja-JP", "en-US"])`:                          "en-US, en-GB",
		`(1).toLocaleString("en-US-u-nu-thai")`:                           "en-US, en-GB",
		`(1).toLocaleString("en", {style: "currency", currency: "XAU"})`:  "USD",
		`new Date(0).toLocaleString("en", {calendar: "hebrew"})`:          "gregory",
		`new Date(-1e12).toLocaleString("en", {timeZone: "Europe/Oslo"})`: "before 1970",
		`new Date(0).toLocaleString("en", {timeZone: "Local"})`:           "Invalid time zone",
		`"ก".localeCompare("a")`:                                          "Latin",
		`"i".toLocaleUpperCase("tr")`:                                     "languages but tr",
		`new Intl.Segmenter()`:                                            "NumberFormat",
		`new Intl.DateTimeFormat().formatRange(0, 1)`:                     "one value",
	} {
		got := Value(t, session, "(() => { try { "+code+" } catch (e) { return String(e) } })()")
		if !strings.Contains(got, "RangeError") || !strings.Contains(got, words) {
			t.Errorf("%s gave %s", code, got)
		}
	}
}
