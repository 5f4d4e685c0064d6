package cli

import (
	"math"
	"strings"
	"testing"
)

func TestScenarioFiles(t *testing.T) {
	const head = "simulator: s\nscenarios:\n"
	for content, want := range map[string]string{
		"":                                    `needs a "simulator"`,
		head + "- {a: 1}\n- a:\n":             "line 4: a must be a finite number",
		head + "- {a: .nan}":                  "line 3: a must be",
		head + "- {a: NaN}":                   "line 3: a must be",
		head + "- {a: [77]}":                  "line 3: a must be",
		head + "- a: 0,77":                    "line 3: a must be",
		head + "- {a: 0,77}":                  "line 3: expected a name and a number",
		head + "- {a: 1, a: 77}":              "line 3",
		head + "- 77":                         "line 3",
		head + "- {}\n-\n":                    "line 4: scenario 2 is blank",
		head + "- {}\npass: {share: 77}":      "line 4: share must be",
		head + "- {}\npass:\n  min_score:\n":  "line 5: min_score must be",
		head + "- {}\npass: {min_scores: 77}": `line 4: unknown key "min_scores"`,
	} {
		err := (&scenarioFile{content: []byte(content)}).parse()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "77") {
			t.Errorf("%q: got %v, want %q and no value", content, err, want)
		}
	}
	file := &scenarioFile{content: []byte(head + "- &first {a: &ten 010, b: '1e-3'}\n- {<<: *first, c: *ten}")}
	if err := file.parse(); err != nil {
		t.Fatal(err)
	}
	if s := file.scenarios[1]; s["a"] != 10 || s["b"] != 0.001 || s["c"] != 10 || file.mark.MinScore != nil {
		t.Errorf("got %+v", file)
	}
}

func FuzzScenarioFile(f *testing.F) {
	f.Add([]byte("simulator: s\npass: {min_score: 1, share: 0.5}\nscenarios:\n- &a {x: &n 1}\n- {<<: *a, y: *n}\n-\n"))
	f.Add([]byte(`{"simulator": "s", "scenarios": [{"x": 1e3}]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		file := &scenarioFile{content: content}
		if file.parse() != nil {
			return
		}
		for _, scenario := range file.scenarios {
			for name, value := range scenario {
				if math.IsNaN(value) || math.IsInf(value, 0) {
					t.Errorf("%s is %v", name, value)
				}
			}
		}
	})
}
