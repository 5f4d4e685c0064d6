package mcptool

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	// A client waits for the list of tools, so a daemon that hangs must not hold it for long.
	describeWait = 5 * time.Second
	// A server can outlive the daemon that it first asked.
	guideFresh = time.Minute
	// An image can hold thousands, and the guide is sent with every step.
	packagesShown = 100
)

// A guide is what a model is told about the tool.
type guide struct {
	languages []string
	text      string
}

// generalGuide is true of every backend.
func generalGuide() guide {
	return guide{[]string{"javascript", "typescript", "python"}, "Runs code in a sandbox with no network, like a cell of a notebook. " +
		"Returns what it printed and the value of its last expression. " +
		"Top-level variables and files normally last from one call to the next. Each result says whether they did: " +
		"freshInterpreter means that the call started with no earlier variables, " +
		"stateKept and filesPersist that variables and files are there for the next call, " +
		"and rolledBack that this call's changes were undone. " +
		"What is passed to display(data, mimeType) is shown to the user, and you see it too if it is a picture. " +
		"Long output is cut in the middle, so print only what you need."}
}

type guideCache struct {
	mu    sync.Mutex
	last  guide
	asked time.Time
}

// get never fails: the last answer stands, and a call of the tool reports the cause.
func (c *guideCache) get(ctx context.Context, config *Config) guide {
	ctx, cancel := context.WithTimeout(ctx, describeWait)
	defer cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asked.IsZero() {
		c.last = generalGuide()
	} else if time.Since(c.asked) < guideFresh {
		return c.last
	}
	desc, offered, err := config.Backend.describe(ctx)
	if err != nil {
		config.Logger.Warn("the daemon did not describe itself", "error", err)
		return c.last
	}
	if desc.Isolation < config.MinimumIsolation {
		config.Logger.Warn("the provider is below the floor, so every call will be refused. "+config.floorAdvice(), "isolation", desc.Isolation)
	}
	var grants []sandbox.Grant
	for _, name := range config.Grants {
		if i := slices.IndexFunc(offered, func(g sandbox.Grant) bool { return g.Name == name && g.AllowInSessions }); i >= 0 {
			grants = append(grants, offered[i])
		} else {
			config.Logger.Warn("a grant is not this caller's or lacks allow_in_sessions, so every call will be refused", "grant", name)
		}
	}
	if config.Timeout > 0 {
		desc.Limits.DefaultTimeout = config.Timeout
	}
	c.last, c.asked = newGuide(&desc, grants), time.Now()
	return c.last
}

func newGuide(desc *sandbox.Description, grants []sandbox.Grant) guide {
	if len(desc.Languages) == 0 {
		return generalGuide() // Clients reject a schema with an empty enum.
	}
	var languages, lines []string
	for _, language := range desc.Languages {
		languages, lines = append(languages, language.String()), append(lines, packagesLine(desc, language))
	}
	if slices.ContainsFunc(desc.Packages, func(p sandbox.Package) bool { return p.Name == "matplotlib" }) {
		lines = append(lines, "A matplotlib figure is displayed by itself.")
	}
	const mebibyte = 1 << 20
	lines = append(lines, fmt.Sprintf("Limits: %g s for a call, %.6g MiB of memory, %.6g MiB of files.",
		desc.Limits.DefaultTimeout.Seconds(), float64(desc.Limits.MemoryBytes)/mebibyte, float64(desc.Limits.DiskBytes)/mebibyte))
	paragraphs := []string{generalGuide().text, "Languages: " + strings.Join(languages, ", ") + ".\n" + joinNonEmpty("\n", lines...)}
	if len(grants) > 0 {
		paragraphs = append(paragraphs, hostUsage(slices.Contains(desc.Languages, sandbox.LanguagePython), len(grants) > 1))
	}
	for _, grant := range grants {
		paragraphs = append(paragraphs, grantText(grant))
	}
	return guide{languages, strings.Join(paragraphs, "\n\n")}
}

func packagesLine(desc *sandbox.Description, language sandbox.Language) string {
	var names []string
	for _, p := range desc.Packages {
		if p.Language == language {
			names = append(names, joinNonEmpty(" ", p.Name, p.Version))
		}
	}
	if len(names) == 0 {
		return ""
	}
	if more := len(names) - packagesShown; more > 0 {
		names = append(names[:packagesShown], fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("Packages for %s (no others can be installed): %s.", language, strings.Join(names, ", "))
}

func hostUsage(python, severalGrants bool) string {
	lines := []string{
		"Code can call the API routes below through the global `host`. Give a path, never a URL or a credential.",
		"`await host.get(path, {query})`, `host.delete(path)` and `host.post|put|patch(path, body)` return the parsed body, " +
			"and throw an error with `status` and `body` unless the status is 2xx.",
		"`await host.request(method, path, {body, query, headers})` returns `{status, ok, headers, body, links}` " +
			"for any status; `links.next` is the path of the next page, if the API sends a Link header.",
		"Calls in `Promise.all` run in parallel.",
	}
	if python {
		lines = append(lines, "In Python `host` is synchronous and takes keywords: `host.get(path, query={...})`.")
	}
	if severalGrants {
		lines = append(lines, "If two APIs have the same route, choose one with `host.use(name).get(path)`.")
	}
	return strings.Join(append(lines,
		"In a route, {name} stands for a value, and the names after ? are the only query parameters allowed.",
		"An API call is never undone, even if the code then fails or is rolled back."), "\n")
}

func grantText(grant sandbox.Grant) string {
	lines := append([]string{joinNonEmpty(": ", "API "+toJSON(grant.Name), strings.TrimSpace(grant.Description))}, grant.Routes...)
	if code := strings.TrimSpace(grant.Declarations); code != "" {
		// The fence is longer than any in the code, whose comments may hold Markdown.
		fence := "```"
		for strings.Contains(code, fence) {
			fence += "`"
		}
		lines = append(lines, fence+"ts", code, fence)
	}
	return strings.Join(lines, "\n")
}
