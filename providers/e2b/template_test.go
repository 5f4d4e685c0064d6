package e2b_test

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/e2b/internal/standin"
)

const imageName = "registry.example/sandbox"

// buildTemplate runs the documented script with E2B's own SDK, and returns the template that it prints.
func buildTemplate(t *testing.T, s *standin.StandIn, name string, env ...string) (string, error) {
	t.Helper()
	if _, err := os.Stat("testdata/node_modules"); err != nil {
		Skip(t, "the e2b package is not installed: run make test")
	}
	// From standard input, so that the script finds the package in testdata.
	cmd := exec.CommandContext(t.Context(), "node", "--input-type=module", "-", imageName, name)
	cmd.Dir = "testdata"
	cmd.Stdin = strings.NewReader(string(Must(os.ReadFile("../../docker/e2b-template.mjs"))))
	env = append(env, "E2B_API_KEY="+standin.APIKey, "E2B_API_URL="+s.URL)
	cmd.Env = env
	out, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", errors.New(string(failure.Stderr))
	}
	return strings.TrimPrefix(strings.TrimSpace(string(out)), "SANDBOX_E2B_TEMPLATE="), err
}

// wantContent checks what a session's box was made from. It is never the first box, which the start-up run takes.
func wantContent(t *testing.T, s *standin.StandIn, want string) {
	t.Helper()
	Eventually(t, "there is one sandbox", func() bool { return len(s.Sandboxes()) == 1 })
	if got := s.Sandboxes()[0].Content; got != want {
		t.Errorf("the box was made from %q, want %q", got, want)
	}
}

func TestARebuiltTemplateHasTheNewImageAndMovesNoRunningProvider(t *testing.T) {
	s, config := newStandIn(t)
	login := []string{"REGISTRY_USERNAME=me", "REGISTRY_PASSWORD=secret"}
	s.Push(imageName, standin.Pushed{Content: "old", Password: "secret"})
	if _, err := buildTemplate(t, s, standin.Template); err == nil || !strings.Contains(err.Error(), "access denied") {
		t.Fatal("a private image with no credentials gave", err)
	}
	config.Template = Must(buildTemplate(t, s, standin.Template, login...))
	before := start(t, config)

	s.Push(imageName, standin.Pushed{Content: "new", Password: "secret"})
	config.Template = Must(buildTemplate(t, s, standin.Template, login...))
	session := Session(t, before)
	Value(t, session, "1")
	wantContent(t, s, "old")
	Must(0, session.Close(t.Context()))

	after := start(t, config)
	Value(t, Session(t, after), "1")
	wantContent(t, s, "new")
	if before.Describe().Evidence.Digest == after.Describe().Evidence.Digest {
		t.Error("both builds have the same digest")
	}
}

func TestEveryBoxHasTheTagThatWasProved(t *testing.T) {
	s, config := newStandIn(t)
	dir := t.TempDir()
	for _, tag := range []string{"one", "two"} {
		s.Push(imageName, standin.Pushed{Content: tag})
		config.Template = standin.Template + ":" + tag
		Must(buildTemplate(t, s, config.Template))

		// The second time, the session has a box that was kept from the first tag.
		provider := start(t, config)
		session, stop := stored(t, provider, dir)
		if got := Value(t, session, "globalThis.n = (globalThis.n ?? 0) + 1"); got != "1" {
			t.Error("a box of another tag was attached to")
		}
		all := s.Sandboxes()
		if !slices.ContainsFunc(all, func(box standin.Sandbox) bool { return box.Content == tag }) ||
			slices.ContainsFunc(all, func(box standin.Sandbox) bool { return box.Content == "" }) {
			t.Errorf("with the tag %s, the sandboxes are %+v", tag, all)
		}
		stop()
		Must(0, provider.Close())
	}
}
