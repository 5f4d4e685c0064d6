package mcptool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// packagesShown bounds the list of packages for each language. An image can hold thousands, and the
// guide is sent to the model with every step.
const packagesShown = 100

// A guide is what a model is told about the tool before it calls it.
type guide struct {
	// languages are the values that the input schema allows.
	languages []string
	// restart is whether it allows a new interpreter.
	restart bool
	// approvals is whether a granted route needs approval.
	approvals bool
	// text is the whole guide.
	text string
	// essentials are the lines of text that a description always has, and optional are those that it has if there
	// is room, the most useful first.
	essentials, optional []string
}

// generalGuide returns the guide for a backend that has not described itself.
func generalGuide() guide {
	return guide{
		languages: []string{"javascript", "typescript", "python", shell},
		restart:   true,
		text:      say("description"),
	}
}

// newGuide adds a backend's languages, packages and limits, and the tool's grants, to the general guide.
func newGuide(desc *sandbox.Description, grants []sandbox.Grant) guide {
	if len(desc.Languages) == 0 {
		return generalGuide() // Clients reject a schema with an empty enum.
	}
	var languages []string
	for _, language := range desc.Languages {
		languages = append(languages, language.String())
	}
	var shellUsage string
	if desc.Projects {
		languages = append(languages, shell)
		shellUsage = say("guideShell")
	}

	running := []string{say("guideLanguages", "languages", strings.Join(languages, ", ")), shellUsage}
	var packages []string
	for _, language := range desc.Languages {
		packages = append(packages, packagesLine(desc, language))
	}
	if slices.ContainsFunc(desc.Packages, func(p sandbox.Package) bool { return p.Name == "matplotlib" }) {
		packages = append(packages, say("guideMatplotlib"))
	}
	limits := say("guideLimits",
		"seconds", desc.Limits.DefaultTimeout.Seconds(),
		"memory", mebibytes(desc.Limits.MemoryBytes),
		"disk", mebibytes(desc.Limits.DiskBytes))
	files := []string{limits, say("guideFiles"), say("mcpGuideHandOver")}

	paragraphs := []string{say("description"), joinNonEmpty("\n", slices.Concat(running, packages, files)...)}
	if len(grants) > 0 {
		paragraphs = append(paragraphs, hostUsage(desc.Languages, grants))
	}
	for _, grant := range grants {
		paragraphs = append(paragraphs, grantText(grant))
	}
	slices.Reverse(packages) // Python's come last, and matter most where there is Python.
	return guide{
		languages:  languages,
		restart:    desc.Restart,
		approvals:  slices.ContainsFunc(grants, func(g sandbox.Grant) bool { return g.Approvals }),
		text:       strings.Join(paragraphs, "\n\n"),
		essentials: slices.Concat(running, files, []string{grantsSummary(grants)}),
		optional:   packages,
	}
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.6g", float64(bytes)/(1<<20)) }

// packagesLine is empty for a language that has no packages.
func packagesLine(desc *sandbox.Description, language sandbox.Language) string {
	var names []string
	for _, p := range desc.Packages {
		if p.Language == language && !p.Supporting {
			names = append(names, joinNonEmpty(" ", p.Name, shortVersion(p.Version)))
		}
	}
	if len(names) == 0 {
		return ""
	}
	if more := len(names) - packagesShown; more > 0 {
		names = append(names[:packagesShown], say("andMore", "count", more))
	}
	return say("guidePackages", "language", language, "packages", strings.Join(names, ", "))
}

// shortVersion keeps two parts of a version, which are enough to know a package's interface.
func shortVersion(version string) string {
	parts := strings.Split(version, ".")
	return strings.Join(parts[:min(len(parts), 2)], ".")
}

// hostUsage explains the global `host`, through which code calls the granted APIs.
func hostUsage(languages []sandbox.Language, grants []sandbox.Grant) string {
	lines := []string{say("hostIntroduction"), say("hostMethods"), say("hostRequest"), say("hostParallel")}
	if slices.Contains(languages, sandbox.LanguagePython) {
		lines = append(lines, say("hostPython"))
	}
	if len(grants) > 1 {
		lines = append(lines, say("hostSeveralGrants"))
	}
	lines = append(lines, say("hostRoutes"), say("hostNeverUndone"))
	return strings.Join(lines, "\n")
}

// grantText gives a grant's name, description and routes, and its declarations as a block of code.
func grantText(grant sandbox.Grant) string {
	title := joinNonEmpty(": ", say("guideGrant", "name", toJSON(grant.Name)), strings.TrimSpace(grant.Description))
	lines := append([]string{title}, grant.Routes...)
	if code := strings.TrimSpace(grant.Declarations); code != "" {
		// The fence must be longer than any in the code, whose comments may hold Markdown.
		fence := "```"
		for strings.Contains(code, fence) {
			fence += "`"
		}
		lines = append(lines, fence+"ts", code, fence)
	}
	return strings.Join(lines, "\n")
}
