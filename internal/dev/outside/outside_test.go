//go:build outside && unix

// Package outside follows the docs as a new user would, outside the checkout. Run it with `make test-outside`.
package outside

import (
	"debug/elf"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

func TestReadme(t *testing.T) {
	s := newShell(t)
	for _, b := range readPage(t, "../../../README.md") {
		// A snippet is part of a program, and testdata has the rest.
		complete := func(name string) string {
			return strings.ReplaceAll(string(Must(os.ReadFile("testdata/"+name))), "// SNIPPET\n", b.text)
		}
		switch b.language {
		case "go":
			s.save("snippet.go", complete("snippet.go"))
			s.run("go run snippet.go\n#> embedded: isolation true\n#> client: isolation true\n")
		case "ts":
			// In the checkout, the package's name would mean the root's package.json.
			s.run(fmt.Sprintf("pushd ~ && ln -s %q node_modules", filepath.Join(root, "starter/node_modules")))
			s.save("snippet.mts", complete("snippet.mts"))
			s.run("node_modules/.bin/tsx snippet.mts\n#> analyst has executeCode whose code can call listOrders,refund\npopd")
		default:
			s.follow(b)
		}
	}
}

func TestGettingStarted(t *testing.T) {
	DockerHost(t)
	s := newShell(t)
	s.follow(readPage(t, "../../../docs/getting-started.md")...)

	// The page ends with a program that imports the module for the wasm provider alone.
	s.run("go list -deps >packages")
	packages := string(Must(os.ReadFile(filepath.Join(s.home, "hello/packages"))))
	if !strings.Contains(packages, "plimsoll/providers/wasm\n") {
		t.Fatalf("these are not the program's packages:\n%s", packages)
	}
	if found := regexp.MustCompile(`.*(docker|moby|kubernetes|k8s|sql|pgx|postgres).*`).FindAllString(packages, -1); found != nil {
		t.Errorf("a program with only the wasm provider links %q", found)
	}
}

func TestInstall(t *testing.T) {
	tests := map[string]func(*testing.T, []block){
		"A release archive": testArchive, "With `go install`": testGoInstall, "Compose": testCompose, "Shell completion": testCompletion,
		"Compose with a certificate": testComposeWithTLS,
	}
	sections := map[string][]block{}
	for _, b := range readPage(t, "../../../docs/install.md") {
		if sections[b.section] = append(sections[b.section], b); tests[b.section] == nil {
			t.Errorf("no test runs the section %q", b.section)
		}
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(t, sections[name]) })
	}
}

func testArchive(t *testing.T, blocks []block) {
	s := newShell(t)
	s.follow(blocks...)
	// With no go or npm to call, the programs must have brought everything.
	s.run(`cd ~ && LC_ALL=C ls plimsoll | xargs
#> LICENSE NOTICE README.md plimsoll plimsoll-attest plimsolld
mkdir tools && ln -s "$(command -v curl)" tools && PATH=~/plimsoll:~/tools`)
	s.run(mainJob)
	if runtime.GOOS != "linux" {
		return
	}
	for _, path := range Must(filepath.Glob(filepath.Join(s.home, "plimsoll/plimsoll*"))) {
		program := Must(elf.Open(path))
		if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Error(filepath.Base(path), "is not static")
		}
		_ = program.Close()
	}
}

func testGoInstall(t *testing.T, blocks []block) {
	s := newShell(t)
	s.run("commit=$(git rev-parse --short=12 HEAD)")
	s.follow(blocks...)
	s.run(`[[ $(plimsoll --version) = *-$commit ]]`)
	s.run(mainJob)
}

// mainJob keeps a session across a restart, with its receipts checked, and is refused below a floor.
const mainJob = `export PLIMSOLL_TOKEN=$(plimsoll callers create me) PLIMSOLL_URL=http://127.0.0.1:8750
SANDBOX_PROVIDER=wasm plimsolld &
curl -fs --retry 600 --retry-delay 1 --retry-connrefused $PLIMSOLL_URL/readyz
plimsoll run --session chat -l typescript -e 'const n: number = 6'
kill $! && wait $!
SANDBOX_PROVIDER=wasm plimsolld &
curl -fs --retry 600 --retry-delay 1 --retry-connrefused $PLIMSOLL_URL/readyz
plimsoll run --session chat --verbose -e 'n * 7'
#> 42
#> [wasm, process isolation, ..., record #2 ...]
plimsoll run --min-isolation kernel -e 1
#> plimsoll: nothing ran (isolation): ...
#> (exit status 126)
plimsoll-attest --version
#> plimsoll-attest v...
`

// newComposeShell returns a shell whose Compose has a project and an image of its own.
func newComposeShell(t *testing.T) *shell {
	socket, local := strings.CutPrefix(DockerHost(t), "unix://")
	plugin, err := exec.LookPath("docker-compose")
	if err != nil || !local {
		Skip(t, "this needs docker-compose on PATH, and a DOCKER_HOST that is a Unix socket")
	}
	s := newShell(t)
	name := "plimsoll-compose-test-" + s.port
	// The test engine can pull no base image.
	output(t, "make", "daemon-image", "DAEMON_IMAGE="+name, "DAEMON_BASE=scratch", "DOCKER_BUILD_FLAGS=--quiet")
	t.Cleanup(func() { output(t, "docker", "image", "rm", name) })
	s.run(fmt.Sprintf(`mkdir -p ~/.docker/cli-plugins && ln -s %q ~/.docker/cli-plugins
export COMPOSE_PROJECT_NAME=%[2]s DAEMON_IMAGE=%[2]s DOCKER_SOCKET=%q PORT=%s`, plugin, name, socket, s.port))
	t.Cleanup(func() {
		t.Log(output(t, plugin, "-p", name, "logs"))
		output(t, plugin, "-p", name, "down", "--volumes")
	})
	return s
}

func testCompose(t *testing.T, blocks []block) {
	s := newComposeShell(t)
	s.follow(blocks...)
	s.run(`bin/plimsoll run --session chat -e 'const n = 6'
docker compose -f deploy/compose.yaml down
docker compose -f deploy/compose.yaml up --wait
bin/plimsoll run --session chat --verbose -e 'n * 7'
#> 42
#> [docker, kernel isolation, ..., record #2 ...]
bin/plimsoll sessions close chat`)
}

func testComposeWithTLS(t *testing.T, blocks []block) {
	s := newComposeShell(t)
	pebble := NewPebble(t, 3600)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer the-api-token")
	}))
	defer api.Close()
	_, port, _ := strings.Cut(pebble.Addr, ":")
	s.local = strings.NewReplacer("sandbox.example.com", "localhost", "https://$DOMAIN", "https://$DOMAIN:$PORT")
	s.run(fmt.Sprintf(`cp %q deploy/config/acme.pem && cp %q deploy/config/root.pem
export LISTEN_IP=127.0.0.1 PORT=%s ACME_URL=%s ACME_CA_FILE=acme.pem CA_FILE=root.pem PLIMSOLL_CA_FILE=%[2]q`, pebble.CAFile, pebble.RootFile, port, pebble.URL))
	s.follow(blocks...)

	// The file is replaced, as an editor does it, while the daemon runs.
	s.save("deploy/config/token", "the-api-token\n")
	s.save("grants.yaml", fmt.Sprintf(`grants:
  api:
    base_url: %s
    callers: [default]
    credential: { file: /etc/plimsoll/token }
    routes: [{ method: GET, path: /authorized }]
`, api.URL))
	s.run(`mv grants.yaml deploy/config/
for _ in $(seq 120); do docker compose -f deploy/compose.yaml logs | grep -q 'reloaded what=grants' && break; sleep 0.5; done
bin/plimsoll run --grant api -e 'String(await host.get("/authorized"))'
#> 'true'
`)
}

func testCompletion(t *testing.T, blocks []block) {
	s := newShell(t)
	s.follow(blocks...)
	s.run(". ~/.local/share/bash-completion/completions/plimsoll && complete -p plimsoll\n#> complete ... plimsoll\n")
}
