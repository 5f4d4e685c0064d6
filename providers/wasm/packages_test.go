package wasm_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/npm"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/memstore"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func TestEveryListedModuleLoads(t *testing.T) {
	provider := Wasm(t, wasm.Config{})
	var builtins, packages []string
	for _, module := range provider.Describe().Packages {
		Value(t, provider.Sandbox, "import * as m from '"+module.Name+"'; if (Object.keys(m).length < 2) throw m")
		if name, ok := strings.CutPrefix(module.Name, "node:"); ok {
			builtins = append(builtins, name)
		} else {
			packages = append(packages, name)
		}
	}
	message := Must(provider.Sandbox.Run(t.Context(), JS("require('axios')"))).Error.Message
	if !strings.HasSuffix(message, ": "+strings.Join(builtins, ", ")) || !strings.Contains(message, ": "+strings.Join(packages, ", ")+".") {
		t.Errorf("Describe lists %v and %v, but the guest says: %s", builtins, packages, message)
	}
}

// localPackage writes a package that npm can install without a registry, and returns its folder.
func localPackage(t *testing.T, files map[string]string) string {
	folder := fstest.MapFS{}
	for name, content := range files {
		folder[name] = &fstest.MapFile{Data: []byte(content)}
	}
	dir := t.TempDir()
	Must(0, os.CopyFS(dir, folder))
	return dir
}

func TestAnOperatorsPackages(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "packages")
	if _, err := wasm.New(t.Context(), wasm.Config{PackageDir: dir}); err == nil || !strings.Contains(err.Error(), "packages add") {
		t.Error("a folder with no packages gave", err)
	}
	secret := filepath.Join(t.TempDir(), "secret.json")
	Must(0, os.WriteFile(secret, []byte(`"of the host"`), 0o600))
	rates := localPackage(t, map[string]string{
		"package.json": `{"name": "@acme/rates", "version": "1.2.3", "type": "module", "scripts": {"postinstall": "exit 1"},
			"exports": {".": {"import": "./index.mjs"}, "./late": "./late.cjs"}}`,
		"index.mjs": `import vat from "./vat.mjs"; export const gross = (net) => net * vat; export const later = () => import("./late.cjs");`,
		"vat.mjs":   `export default 1.25;`,
		"late.cjs":  `exports.file = () => require("` + filepath.ToSlash(secret) + `");`,
	})
	Must(0, npm.Add(t.Context(), dir, []string{rates}))
	before := Must(os.ReadFile(filepath.Join(dir, "packages.archive")))

	awaits := localPackage(t, map[string]string{"package.json": `{"name": "awaits", "version": "1.0.0"}`, "index.js": "export {}; await 1"})
	if err := npm.Add(t.Context(), dir, []string{awaits}); err == nil || !strings.Contains(err.Error(), "awaits cannot run on wasm") {
		t.Error("a package with a top-level await gave", err)
	}
	if after := Must(os.ReadFile(filepath.Join(dir, "packages.archive"))); !bytes.Equal(before, after) {
		t.Error("a failed change altered the archive")
	}

	provider := Wasm(t, wasm.Config{PackageDir: dir})
	desc := provider.Describe()
	if !slices.Contains(desc.Packages, sandbox.Package{Language: sandbox.LanguageJavaScript, Name: "@acme/rates", Version: "1.2.3"}) {
		t.Error("Describe lists", desc.Packages)
	}
	res := Must(provider.Sandbox.Run(t.Context(), JS("import { gross } from '@acme/rates'; gross(require('lodash').sum([60, 40]))")))
	_, zipped, _ := bytes.Cut(before, []byte("\n"))
	if res.Value != "125" || !strings.Contains(strings.Join(res.Evidence.Facts, " "), record.Hash(zipped)) {
		t.Errorf("got %q, %+v and the facts %q", res.Value, res.Error, res.Evidence.Facts)
	}
	res = Must(provider.Sandbox.Run(t.Context(), JS("(await require('@acme/rates').later()).file()")))
	if res.Error == nil || !strings.Contains(res.Error.Message, "Cannot find module") {
		t.Errorf("a file of the host's gave %q and %+v", res.Value, res.Error)
	}

	// No module may load from an archive that is not the one that the evidence names.
	before[len(before)/2]++
	Must(0, os.WriteFile(filepath.Join(dir, "packages.archive"), before, 0o600))
	res = Must(Wasm(t, wasm.Config{PackageDir: dir}).Sandbox.Run(t.Context(), JS("require('@acme/rates')")))
	if res.Error == nil || !strings.Contains(res.Error.Message, "damaged") {
		t.Errorf("a damaged archive gave %+v", res.Error)
	}

	if err := npm.Remove(t.Context(), dir, []string{"lodash"}); err == nil {
		t.Error("a package that was never added was removed")
	}
	Must(0, npm.Remove(t.Context(), dir, []string{"@acme/rates"}))
	if left := Must(npm.Added(dir)).Versions; len(left) > 0 {
		t.Error("left:", left)
	}
}

func TestDecompressionStaysWithinTheLimits(t *testing.T) {
	provider := Wasm(t, wasm.Config{Limits: sandbox.Limits{MemoryBytes: 32 << 20}})
	const bomb = "const zlib = require('zlib'), bomb = Buffer.concat(Array(4000).fill(zlib.gzipSync(Buffer.alloc(1 << 20))));"
	res := Must(provider.Sandbox.Run(t.Context(), JS(bomb+"zlib.gunzipSync(bomb)")))
	if res.Error == nil || res.Error.Name != "RangeError" {
		t.Errorf("4 GB gave %s and %+v", res.Outcome, res.Error)
	}
	endless := JS(bomb + "for (;;) try { zlib.gunzipSync(bomb) } catch {}")
	endless.Timeout = time.Second
	if res := Must(provider.Sandbox.Run(t.Context(), endless)); res.Outcome != sandbox.OutcomeTimeout {
		t.Errorf("a loop of them gave %s and %+v", res.Outcome, res.Error)
	}
}

func TestARestartThatIsRolledBackKeepsTheOldInterpreter(t *testing.T) {
	manager := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{Store: memstore.New()})
	session, _, err := manager.Open(t.Context(), sessions.Options{})
	Must(0, err)
	restart := func(code string) sandbox.Result {
		req := JS(code)
		req.Restart = true
		return Must(session.Run(t.Context(), req))
	}
	// The second state is large enough to be kept as patches alone.
	for _, size := range []string{"1", "24 << 20"} {
		Value(t, session, "var old = new Uint8Array("+size+").fill(7); 0")
		if res := restart("new ArrayBuffer(1 << 30)"); !res.State.RolledBack {
			t.Fatalf("got %s with %+v", res.Outcome, res.State)
		}
		Value(t, session, "old[0]++")
		Must(0, session.Sleep(t.Context()))
		kept := Value(t, session, "old[0]")
		restart("var young = 1")
		Must(0, session.Sleep(t.Context()))
		if got := kept + Value(t, session, "typeof old + young"); got != "8'undefined1'" {
			t.Errorf("with %s bytes, got %s", size, got)
		}
	}
}
