package cli

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/yamlfile"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/trial"
)

const shareRule = "must be above 0 and at most 1, such as 0.9"

func isShare(share float64) bool { return share > 0 && share <= 1 }

// A scenarioFile is what `plimsoll trial` grades against. Its values are secret from the controller's author,
// so an error about it gives a line and a name, but never a value.
type scenarioFile struct {
	path      string
	content   []byte
	simulator string
	mark      trial.PassMark
	scenarios []sandbox.Scenario
}

// A scenarioDocument is the file's YAML. Its numbers are left as nodes, for [parseNumber].
type scenarioDocument struct {
	Simulator string
	Pass      passDocument
	Scenarios []map[string]yaml.Node
}

type passDocument struct {
	MinScore yaml.Node `yaml:"min_score"`
	Share    yaml.Node
}

func readScenarios(path string) (*scenarioFile, error) {
	content, err := readSourceFile(path)
	if err != nil {
		return nil, err
	}
	file := &scenarioFile{path: path, content: []byte(content)}
	if err := file.parse(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func (f *scenarioFile) parse() error {
	var document scenarioDocument
	if err := yamlfile.Decode(f.content, &document); err != nil {
		return err
	}
	f.simulator = document.Simulator
	if f.simulator == "" || len(document.Scenarios) == 0 {
		return errors.New(`it needs a "simulator", and a list of "scenarios"`)
	}
	if node := &document.Pass.MinScore; !node.IsZero() {
		score, err := parseNumber("min_score", node)
		if err != nil {
			return err
		}
		f.mark.MinScore = &score
	}
	if node := &document.Pass.Share; !node.IsZero() {
		// What is not a number gives zero, which is not a share either.
		f.mark.Share, _ = parseNumber("share", node)
		if !isShare(f.mark.Share) {
			return fmt.Errorf("line %d: share %s", node.Line, shareRule)
		}
	}
	for i, nodes := range document.Scenarios {
		if nodes == nil {
			return fmt.Errorf("line %d: scenario %d is blank: write {} for the simulator's defaults", f.line(i), i+1)
		}
		scenario := sandbox.Scenario{}
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			value, err := parseNumber(name, new(nodes[name]))
			if err != nil {
				return err
			}
			scenario[name] = value
		}
		f.scenarios = append(f.scenarios, scenario)
	}
	return nil
}

// parseNumber reads a finite decimal number. YAML's own rules would take a blank for 0, and 010 for 8.
func parseNumber(name string, node *yaml.Node) (float64, error) {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	value, err := strconv.ParseFloat(node.Value, 64)
	if err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
		return value, nil
	}
	// A name that does not look like one may be part of a value, so it is not quoted: YAML reads {theta: 0,25}
	// as having the key "25".
	if ok, _ := regexp.MatchString(`^[A-Za-z]\w*$`, name); !ok {
		return 0, fmt.Errorf("line %d: expected a name and a number, such as theta: 0.25", line)
	}
	return 0, fmt.Errorf("line %d: %s must be a finite number, such as 0.25", line, name)
}

func (f *scenarioFile) line(scenario int) int {
	return yamlfile.Line(f.content, []string{"scenarios", strconv.Itoa(scenario)})
}

// locate adds the file and the line to err, if it is about the scenario with this index.
func (f *scenarioFile) locate(err error, scenario int) error {
	if about, _ := regexp.MatchString(fmt.Sprintf(`scenario %d\b`, scenario+1), err.Error()); about {
		return fmt.Errorf("%s: line %d: %w", f.path, f.line(scenario), err)
	}
	return err
}
