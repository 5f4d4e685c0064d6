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

// scenarioFile is what `plimsoll trial` grades against. No error about it gives a value.
type scenarioFile struct {
	path      string
	content   []byte
	simulator string
	mark      trial.PassMark
	scenarios []sandbox.Scenario
}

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
	if f.simulator = document.Simulator; f.simulator == "" || len(document.Scenarios) == 0 {
		return errors.New(`it needs a "simulator", and a list of "scenarios"`)
	}
	if node := &document.Pass.MinScore; !node.IsZero() {
		score, err := number("min_score", node)
		if f.mark.MinScore = &score; err != nil {
			return err
		}
	}
	if node := &document.Pass.Share; !node.IsZero() {
		if f.mark.Share, _ = number("share", node); !isShare(f.mark.Share) {
			return fmt.Errorf("line %d: share %s", node.Line, shareRule)
		}
	}
	for i, nodes := range document.Scenarios {
		if nodes == nil {
			return fmt.Errorf("line %d: scenario %d is blank: write {} for the simulator's defaults", f.line(i), i+1)
		}
		scenario := sandbox.Scenario{}
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			value, err := number(name, new(nodes[name]))
			if scenario[name] = value; err != nil {
				return err
			}
		}
		f.scenarios = append(f.scenarios, scenario)
	}
	return nil
}

// number reads decimal, where YAML would take a blank for 0 and 010 for 8.
func number(name string, node *yaml.Node) (float64, error) {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	value, err := strconv.ParseFloat(node.Value, 64)
	if err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
		return value, nil
	}
	// {theta: 0,25} has a key "25", which is a part of a value.
	if ok, _ := regexp.MatchString(`^[A-Za-z]\w*$`, name); !ok {
		return 0, fmt.Errorf("line %d: expected a name and a number, such as theta: 0.25", line)
	}
	return 0, fmt.Errorf("line %d: %s must be a finite number, such as 0.25", line, name)
}

func (f *scenarioFile) line(scenario int) int {
	return yamlfile.Line(f.content, []string{"scenarios", strconv.Itoa(scenario)})
}

// locate adds the line to an error about the scenario with this index.
func (f *scenarioFile) locate(err error, scenario int) error {
	if about, _ := regexp.MatchString(fmt.Sprintf(`scenario %d\b`, scenario+1), err.Error()); about {
		return fmt.Errorf("%s: line %d: %w", f.path, f.line(scenario), err)
	}
	return err
}
