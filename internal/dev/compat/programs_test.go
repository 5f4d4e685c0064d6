//go:build compat && unix

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
)

func TestTheReleasedExamplesBuildOnTodaysModule(t *testing.T) {
	eachRelease(t, func(u *user, released tree) {
		u.startDaemon(today)
		Must(0, os.CopyFS(u.dir, os.DirFS(released.path("examples"))))
		u.write("go.work", fmt.Sprintf("go 1.26.0\nuse .\nuse %q\n", today))
		u.write("go.mod", "module examples\ngo 1.26.0\n")
		u.env = append(u.env, "CGO_ENABLED=0")
		u.run("go", "build", "-trimpath", "-tags", "embedengine", "-o", "bin/", "./...")
		for name, words := range map[string]string{"minimal": "total: 97", "stock": "42 ISOLATION_PROCESS", "grant": "GET", "oracle": "oracle.html"} {
			u.want(u.run(filepath.Join(u.dir, "bin", name)), words)
		}
	})
}

// The released command is built on the released Go client, which checks every receipt.
func TestTheReleasedGoClient(t *testing.T) {
	eachRelease(t, func(u *user, released tree) {
		u.startDaemon(today)
		command := released.program("plimsoll")
		u.run(command, "run", "--session", "chat", "-e", "const n = 6")
		u.want(u.run(command, "run", "--session", "chat", "-e", "n * 7"), "42")
		u.want(u.run(command, "sessions", "list"), "chat")
		u.run(command, "sessions", "close", "chat")
	})
}

func TestTheReleasedTypeScriptClient(t *testing.T) {
	eachRelease(t, func(u *user, released tree) {
		u.startDaemon(today)
		u.write("package.json", "{}")
		u.write("client.mjs", string(Must(os.ReadFile("testdata/client.mjs"))))
		u.run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", released.path("starter/vendor/plimsoll-sandbox-sdk.tgz"))
		u.want(u.run("node", "client.mjs"), "all is well")
	})
}
