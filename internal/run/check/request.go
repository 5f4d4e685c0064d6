// Package check decides whether a request may run. Its errors are refusals, so each promises that
// nothing ran. The Go client uses it too, to refuse a bad request before sending it.
package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	maxIDLength   = 128
	maxStepLength = 64 << 10
	maxGrants     = 64
)

// NewID returns a random ID of 130 bits.
func NewID() string { return rand.Text() }

// ID refuses a request ID that is not safe in a header or a log.
func ID(id string) error {
	unsafe := func(r rune) bool {
		allowed := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._:-", r)
		return r > unicode.MaxASCII || !allowed
	}
	if id == "" || len(id) > maxIDLength || strings.ContainsFunc(id, unsafe) {
		return invalid(`a request ID has 1 to %d letters, digits and "._:-"`, maxIDLength)
	}
	return nil
}

// Normalize gives req an ID if it has none. It refuses a request that no provider could take, or that the
// API could not carry.
func Normalize(req *sandbox.Request) error {
	if req.ID == "" {
		req.ID = NewID()
	}
	if err := ID(req.ID); err != nil {
		return err
	}
	switch {
	case req.Timeout < 0 || req.TimeoutMillis() > math.MaxUint32:
		return invalid("the timeout %s is out of range", req.Timeout)
	case countKinds(req) > 1:
		return invalid("a request is a cell, a project, a trial, a resume, a rewind or a write of files, and not two of them")
	case IsCell(req) && req.Language == 0:
		return invalid("the request has no code with a language")
	case req.Restart && !IsCell(req):
		return invalid("only a cell can restart its interpreter")
	case req.Rewind != nil && (req.Timeout != 0 || len(req.Grants) > 0 || len(req.Files) > 0):
		return invalid("a rewind runs no code, so it has no time limit, grants or files")
	case !utf8.ValidString(req.Code):
		return invalid("the source is not UTF-8")
	}
	return cmp.Or(
		checkProject(req.Project),
		checkTrialShape(req),
		checkDeterministic(req),
		checkFileChanges(req),
		checkPaths(req),
		GrantNames(req.Grants),
		checkCredentials(req),
		checkPausable(req),
		checkResume(req),
	)
}

// countKinds counts how many of the kinds of request req has fields of.
func countKinds(req *sandbox.Request) (count int) {
	hasCell := req.Code != "" || req.Language != 0
	for _, has := range [...]bool{hasCell, req.Project != nil, req.Trial != nil, req.Resume != nil, req.Rewind != nil, req.FilesOnly} {
		if has {
			count++
		}
	}
	return count
}

// GrantNames refuses a list of grants that the API could not carry.
func GrantNames(grants []string) error {
	notUTF8 := func(name string) bool { return !utf8.ValidString(name) }
	if len(grants) > maxGrants || slices.ContainsFunc(grants, notUTF8) {
		return invalid("a request can name at most %d grants, in UTF-8", maxGrants)
	}
	return nil
}

// SessionGrants refuses unless each wanted grant is among those that a session has.
func SessionGrants(has, wanted []string) error {
	for _, name := range wanted {
		if !slices.Contains(has, name) {
			return sandbox.Refuse(sandbox.ReasonPermission,
				"the session was not opened with the grant %.64q: open another, or widen its grants, which replaces its interpreters", name)
		}
	}
	return nil
}

// IsCell reports whether a request begins a cell.
func IsCell(req *sandbox.Request) bool {
	return !req.FilesOnly && req.Project == nil && req.Trial == nil && req.Resume == nil && req.Rewind == nil
}

func checkDeterministic(req *sandbox.Request) error {
	const year2200 = 7_258_118_400_000 // The engine's clock is nanoseconds in 64 bits.
	fixed := req.Deterministic
	switch {
	case fixed == nil:
		return nil
	case !IsCell(req) || len(req.Grants) > 0:
		return invalid("only a cell without grants can be deterministic")
	case fixed.ClockMillis < 0 || fixed.ClockMillis >= year2200:
		return invalid("a deterministic clock starts from 1970 to 2199, in milliseconds")
	}
	return nil
}

func checkProject(project *sandbox.Project) error {
	if project == nil {
		return nil
	}
	if len(project.Steps) == 0 {
		return invalid("a project needs at least one step")
	}
	for i, step := range project.Steps {
		isText := utf8.ValidString(step) && !strings.ContainsRune(step, 0)
		if strings.TrimSpace(step) == "" || !isText || len(step) > maxStepLength {
			return invalid("step %d must be a command of at most %s, in UTF-8: put a long script in a file", i+1, size.Format(maxStepLength))
		}
	}
	for _, artifact := range project.Artifacts {
		if _, err := CleanPath(artifact); err != nil {
			return err
		}
	}
	return nil
}

// Request refuses a normalized request that this provider must not run.
func Request(desc *sandbox.Description, req *sandbox.Request) error {
	if err := Floor(desc, req.MinimumIsolation); err != nil {
		return err
	}
	if req.Deterministic != nil && !desc.Deterministic {
		return sandbox.Refuse(sandbox.ReasonUnsupported, "the %s provider cannot fix a cell's clock and randomness: wasm can", desc.Provider)
	}
	if req.Restart && !desc.Restart {
		return sandbox.Refuse(sandbox.ReasonUnsupported, "the %s provider cannot restart an interpreter", desc.Provider)
	}
	if err := cmp.Or(checkTrial(desc, req.Trial), checkPauseLimits(desc, req)); err != nil {
		return err
	}
	sourceBytes := len(req.Code)
	language := req.Language
	if trial := req.Trial; trial != nil {
		sourceBytes = len(trial.Controller)
		language = trial.Language
	}
	if project := req.Project; project != nil {
		if !desc.Projects {
			return sandbox.Refuse(sandbox.ReasonUnsupported, "the %s provider has no shell, so it runs no projects", desc.Provider)
		}
		if len(project.Steps) > desc.Limits.Files || len(project.Artifacts) > desc.Limits.Files {
			return invalid("the project has more steps or artifacts than the file limit of %d", desc.Limits.Files)
		}
		for _, step := range project.Steps {
			sourceBytes += len(step)
		}
	}
	if language != 0 && !slices.Contains(desc.Languages, language) {
		var names []string
		for _, offered := range desc.Languages {
			names = append(names, offered.String())
		}
		return sandbox.Refuse(sandbox.ReasonUnsupported,
			"the %s provider does not run %s: it runs %s", desc.Provider, language, strings.Join(names, ", "))
	}
	var fileBytes int64
	for _, file := range req.Files {
		fileBytes += int64(len(file.Content))
	}
	limits := &desc.Limits
	switch {
	case int64(sourceBytes) > limits.SourceBytes:
		return invalid("the source has %d bytes, past the source limit of %s", sourceBytes, size.Format(limits.SourceBytes))
	case len(req.Files) > limits.Files:
		return invalid("the request has %d files, past the file limit of %d", len(req.Files), limits.Files)
	case len(req.Remove) > limits.Files:
		return invalid("the request removes %d files, past the file limit of %d", len(req.Remove), limits.Files)
	case fileBytes > limits.FileBytes:
		return invalid("the files have %d bytes, past the file size limit of %s for one request: upload them in parts", fileBytes, size.Format(limits.FileBytes))
	case req.Timeout > limits.MaxTimeout:
		return invalid("the timeout %s is past the time limit of %s", req.Timeout.Round(time.Millisecond), limits.MaxTimeout)
	}
	return nil
}

// invalid returns the refusal of a request that is malformed or past a limit.
func invalid(format string, args ...any) error {
	return sandbox.Refuse(sandbox.ReasonRequest, format, args...)
}

// Canceled is the refusal of a call whose context ended before it was dispatched.
func Canceled(ctx context.Context) error {
	return sandbox.Refuse(sandbox.ReasonCapacity, "the call was given up before its turn: %w", context.Cause(ctx))
}
