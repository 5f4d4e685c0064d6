package openapi_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/internal/cli/openapi"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

func installed(t *testing.T, path string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		Skip(t, path+" is missing: make test-go installs it")
	}
	return Must(filepath.Abs(path))
}

// compile gives the compiler's complaints. The file is a .ts, so nothing in it goes unchecked.
func compile(t *testing.T, sources ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), installed(t, "../../../ts-extension/node_modules/.bin/tsc"), "--strict", "--noEmit", "--skipLibCheck", "--target", "es2022", "all.ts")
	cmd.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(cmd.Dir, "all.ts"), []byte(strings.Join(sources, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Sprintf("%v\n%.4000s", err, out)
	}
	return ""
}

func mustCompile(t *testing.T, sources ...string) {
	t.Helper()
	if complaints := compile(t, sources...); complaints != "" {
		t.Error(complaints)
	}
}

// operationCount counts without the importer, so that it shows an operation that vanishes.
func operationCount(t *testing.T, content []byte) (count int) {
	t.Helper()
	for _, item := range pathsOf(t, content) {
		for key := range item {
			if slices.Contains([]string{"get", "head", "post", "put", "patch", "delete", "options", "trace"}, key) {
				count++
			}
		}
	}
	return count
}

func skipped(notes []string) []string {
	return slices.DeleteFunc(slices.Clone(notes), func(note string) bool { return !strings.HasPrefix(note, "skipped ") })
}

func TestGitHub(t *testing.T) {
	content := Must(os.ReadFile(installed(t, "testdata/node_modules/@octokit/openapi/generated/api.github.com.json")))
	document := Must(openapi.Parse(content))

	t.Run("everything", func(t *testing.T) {
		grant, notes := grantOf(t, document, openapi.Options{Name: "github", All: true, AllowWrites: true, MaxBytes: 8 << 20})
		left := skipped(notes)
		t.Logf("%d routes, %d bytes of declarations\n%s", len(grant.Routes), len(grant.Declarations), strings.Join(left, "\n"))
		if want := operationCount(t, content); len(grant.Routes)+len(left) != want || len(left) > want/100 {
			t.Errorf("%d routes and %d skipped, of %d operations", len(grant.Routes), len(left), want)
		}
		mustCompile(t, grant.Declarations)
	})

	t.Run("a selection", func(t *testing.T) {
		grant, _ := grantOf(t, document, openapi.Options{
			Name: "github", AllowWrites: true,
			Operations: []string{"repos/get", "repos/get-content", "issues/list-for-repo", "issues/create"},
		})
		t.Logf("%d bytes of declarations", len(grant.Declarations))
		if grant.BaseURL != "https://api.github.com" || len(grant.Routes) != 4 || len(grant.Declarations) > openapi.DefaultMaxBytes {
			t.Errorf("got %s, %v and %d bytes", grant.BaseURL, grant.Routes, len(grant.Declarations))
		}
		contains(t, routesOf(grant), "GET /repos/{owner}/{repo}/contents/{path...}?ref")
		mustCompile(t, grant.Declarations, `async function use(owner: string) {
			const stars: number = (await host.get(`+"`/repos/${owner}/r`"+`)).stargazers_count;
			const issues = await host.get("/repos/o/r/issues", {query: {state: "open", per_page: 100}});
			const titles: string[] = issues.map((issue) => issue.title);
			const made: number = (await host.post("/repos/o/r/issues", {title: "t", labels: ["bug"]})).number;
		}`)
		complaints := compile(t, grant.Declarations, `async function misuse() {
			(await host.get("/repos/o/r")).no_such_field;
			await host.get("/repos/o/r/issues", {query: {state: "ajar"}});
			await host.post("/repos/o/r/issues", {body: "no title"});
			await host.get("/user");
			await host.delete("/repos/o/r");
		}`)
		if got := strings.Count(complaints, ": error TS"); got != 5 {
			t.Errorf("got %d errors for 5 mistakes:\n%s", got, complaints)
		}
	})
}

func TestReadMeExamples(t *testing.T) {
	examples := os.DirFS(installed(t, "testdata/node_modules/@readme/oas-examples"))
	var files, declarations []string
	for _, pattern := range []string{"3.*/*/*.json", "3.*/*/*.yaml", "3.*/*/*/*.json", "3.*/*/*/*.yaml"} {
		files = append(files, Must(fs.Glob(examples, pattern))...)
	}
	if len(files) < 100 {
		t.Fatalf("found only %d examples", len(files))
	}
	for i, file := range files {
		t.Run(file, func(t *testing.T) {
			content := Must(fs.ReadFile(examples, file))
			document := Must(openapi.Parse(content))
			options := openapi.Options{Name: fmt.Sprint("example-", i), All: true, AllowWrites: true, BaseURL: "https://api.example.com", MaxBytes: 1 << 20}
			want := operationCount(t, content)
			if want == 0 {
				_, _, err := document.Import(options)
				contains(t, fmt.Sprint(err), "describes no operation")
				t.Log("it has no operations")
				return
			}
			grant, notes := grantOf(t, document, options)
			// A path that is a $ref to another has operations that the count misses.
			if got := len(grant.Routes) + len(skipped(notes)); got < want {
				t.Errorf("%d of %d operations are accounted for", got, want)
			}
			declarations = append(declarations, grant.Declarations)
		})
	}
	t.Logf("%d files, %d grants", len(files), len(declarations))
	mustCompile(t, declarations...)

	for _, file := range Must(fs.Glob(examples, "2.0/*/*.*")) {
		_, err := openapi.Parse(Must(fs.ReadFile(examples, file)))
		contains(t, fmt.Sprint(err), "Swagger 2")
	}
}
