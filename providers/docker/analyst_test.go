package docker_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

var figuresDir = flag.String("figures", "", "save the analyst tasks' figures in this folder")

// An analystTask is a line of testdata/analyst/tasks.jsonl. A model wrote the tasks, their files and their cells
// without knowing what the image has.
type analystTask struct {
	Name, Cell string
	Figures    int
}

// The two tasks that import PyMuPDF cannot run: it is under the AGPL, so the image leaves it to the operator.
func TestAnalystTasksGiveWhatIPythonGives(t *testing.T) {
	t.Parallel()
	provider, _ := start(t, docker.Config{Runtime: "runsc", Boxes: sandbox.Boxes{PoolSize: -1}})
	session, _, err := Manager(t, provider, sessions.Config{}).Open(t.Context(), sessions.Options{})
	if err != nil {
		t.Fatal(err)
	}
	run := func(req sandbox.Request) sandbox.Result {
		req.Timeout = 5 * time.Minute
		return Must(session.Run(t.Context(), req))
	}

	reference := shell("python make_files.py", "python in_ipython.py >/dev/null")
	for _, name := range []string{"make_files.py", "in_ipython.py", "tasks.jsonl"} {
		reference.Files = append(reference.Files, sandbox.File{Path: name, Content: Must(os.ReadFile("testdata/analyst/" + name))})
	}
	if res := run(reference); res.Outcome != sandbox.OutcomeOK {
		t.Fatalf("IPython gave %+v:\n%s", res.Error, res.Stderr)
	}
	var values map[string]string
	Must(0, json.Unmarshal(Must(session.ReadFile(t.Context(), "values.json")), &values))

	passed := 0
	for line := range bytes.Lines(reference.Files[2].Content) {
		var task analystTask
		Must(0, json.Unmarshal(line, &task))
		res := run(python(task.Cell))
		want, ranInIPython := values[task.Name]
		figures := keepFigures(task.Name, res.Displays)
		switch {
		case res.Outcome != sandbox.OutcomeOK && strings.Contains(task.Cell, "import fitz"):
		case res.Outcome != sandbox.OutcomeOK || !ranInIPython || res.Value != want || figures != task.Figures:
			t.Errorf("%s: got %+v, %d figures and\n%s\nwant %d and\n%s", task.Name, res.Error, figures, res.Value, task.Figures, want)
		default:
			passed++
		}
		t.Logf("%s: %s in %s, with %q", task.Name, res.Outcome, res.Duration, res.Stderr)
	}
	if passed < 38 {
		t.Errorf("only %d tasks passed", passed)
	}
}

// keepFigures counts the displays that are figures, and saves them if that was asked for.
func keepFigures(task string, displays []sandbox.Display) (count int) {
	extensions := map[string]string{"image/png": "png", "application/vnd.plotly.v1+json": "json"}
	for _, display := range displays {
		if extensions[display.MIMEType] == "" {
			continue
		}
		count++
		if *figuresDir != "" {
			name := fmt.Sprintf("%s %d.%s", task, count, extensions[display.MIMEType])
			Must(0, os.WriteFile(filepath.Join(*figuresDir, name), display.Data, 0o600))
		}
	}
	return count
}
