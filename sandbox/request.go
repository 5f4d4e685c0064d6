package sandbox

import (
	"fmt"
	"strings"
	"time"
)

// A Request is one call. It is exactly one of: a cell (Language and Code), a Project, a Trial, a Resume, a
// Rewind, or a write of files (FilesOnly).
type Request struct {
	// ID names the call: up to 128 letters, digits and "._:-". Empty gets a random
	// one, which is nearly always right. In a session an ID runs at most once, and
	// sending it again returns the first answer.
	ID string
	// MinimumIsolation is the floor: below it, nothing runs. Zero accepts any tier, including
	// [IsolationProcess], which is not enough for hostile code.
	MinimumIsolation Isolation
	// Timeout bounds the code's running time, and is rounded up to a millisecond.
	// Waiting for a turn is not counted. Zero means [Limits.DefaultTimeout].
	Timeout time.Duration

	// Language is the language of Code.
	Language Language
	// Code is the source of one cell, in UTF-8.
	Code string
	// Restart runs Code in a new interpreter for its language. The old one's variables go, and the files stay.
	Restart bool

	// Project, if set, is run in place of a cell.
	Project *Project
	// Trial, if set, is run in place of a cell.
	Trial *Trial
	// Pausable, if set, lets a session's cell call the application's tools, and routes that need approval.
	Pausable *Pausable
	// Resume, if set, goes on with the session's paused cell. Such a request has no Timeout, Grants or Files.
	Resume *Resume
	// Rewind, if set, takes the session back to an earlier state. Such a request has no Timeout, Grants or Files.
	Rewind *Rewind
	// Deterministic, if set, fixes a cell's clock and randomness.
	Deterministic *Deterministic

	// Grants name the APIs that the code may call. In a session they must be among those that the session
	// was opened with.
	Grants []string
	// Credentials has the secret for each of those grants that takes one from the request. They are never
	// stored or logged, no record covers them, and a repeat of the request may bring newer ones.
	Credentials Credentials

	// Files are written to the work directory before the code runs.
	Files []File
	// FilesOnly makes a call that writes Files into a session and runs nothing.
	FilesOnly bool
	// Upload, with FilesOnly, also writes a file whose content the session was sent in parts. A session's
	// Upload method does all of that.
	Upload *Upload
	// Remove, with FilesOnly and nothing to write, removes the regular files at these paths.
	Remove []string

	// OnOutput, if set, receives the output as it happens, one chunk at a time, and
	// is not called after Run returns. Chunks are unverified until then. If it falls
	// megabytes behind, the chunks stop and [Result.Streamed] is set.
	OnOutput func(Chunk)
}

// TimeoutMillis is Timeout as it is sent and recorded.
func (r *Request) TimeoutMillis() int64 { return millis(r.Timeout) }

// millis returns d in milliseconds, rounded up so that a short time does not become zero, which means the
// default.
func millis(d time.Duration) int64 {
	ms := d.Milliseconds()
	if d%time.Millisecond > 0 {
		ms++
	}
	return ms
}

// Deterministic makes a cell give the same result each time, on a provider that supports it: see
// [Description.Deterministic]. The cell's random numbers are then predictable, so they must not be used as
// secrets. Its timers take no real time, and it can have no grants.
type Deterministic struct {
	// Seed chooses the cell's random numbers.
	Seed uint64
	// ClockMillis is where the clock starts, in milliseconds since the Unix epoch.
	ClockMillis int64
}

// A Project is shell commands to run in the work directory, with the request's Files.
// In a session it leaves the interpreters as they are.
type Project struct {
	// Steps are each run by "sh -c", in order, until one fails.
	Steps []string
	// Artifacts are the paths of the files to return, even if a step fails.
	Artifacts []string
}

// A File is a file of the work directory.
type File struct {
	// Path is relative, with "/" between folders. It may start with "/work/" or "/mnt/data/", which are
	// both the work directory.
	Path    string
	Content []byte
}

// FileInfo is a file's path and size.
type FileInfo struct {
	Path string
	Size int64
}

// Language is the language of a cell.
type Language int32

// The languages. [Description.Languages] says which a provider has.
const (
	LanguageJavaScript Language = iota + 1
	LanguageTypeScript
	LanguagePython
)

var languageNames = []string{"none", "javascript", "typescript", "python"}

// ParseLanguage reads a language's name or its usual file extension, in any case.
func ParseLanguage(name string) (Language, error) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "javascript", "js", "mjs", "cjs":
		return LanguageJavaScript, nil
	case "typescript", "ts", "mts", "cts":
		return LanguageTypeScript, nil
	case "python", "py":
		return LanguagePython, nil
	}
	return 0, fmt.Errorf("unknown language %q: use javascript, typescript or python", name)
}

// String returns the language's name.
func (l Language) String() string { return enumName(languageNames, "language", l) }
