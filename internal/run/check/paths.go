package check

import (
	"path"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	maxPathLength = 1024
	maxNameLength = 255
)

// workDirs are the absolute names of the work directory. Models learnt the second from hosted code interpreters.
var workDirs = []string{"/work/", "/mnt/data/"}

// CleanPath returns the shortest relative form of a file's path, and refuses one that is malformed or leads out of
// the work directory. It looks only at the text, and knows nothing of links.
func CleanPath(name string) (string, error) {
	clean := relative(name)
	switch {
	case len(name) > maxPathLength:
		return "", invalid("a path has %d bytes, past the limit of %d", len(name), maxPathLength)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "", invalid("the path %q has a control character or is not UTF-8", name)
	case clean == "." || strings.HasSuffix(name, "/"):
		return "", invalid("the path %q does not name a file", name)
	case path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../"):
		return "", invalid("the path %q is outside the work directory: use a relative path, or one under /work or /mnt/data", name)
	}
	for part := range strings.SplitSeq(clean, "/") {
		if len(part) > maxNameLength {
			return "", invalid("the path %q has a name longer than %d bytes", name, maxNameLength)
		}
	}
	return clean, nil
}

// relative cleans a path, and takes the work directory off its front.
func relative(name string) string {
	clean := path.Clean(name)
	for _, dir := range workDirs {
		if below, ok := strings.CutPrefix(clean+"/", dir); ok {
			return path.Clean(below)
		}
	}
	return clean
}

// Composed returns a path with each accent joined to its letter, as a keyboard types it.
func Composed(name string) string { return norm.NFC.String(name) }

// ResolvePaths returns a normalized request with the paths that its sandbox is to use. It returns a copy,
// because the record covers the request as it was sent.
//
// A Mac names files with decomposed accents, which nobody types, so those are composed. A name keeps its
// spelling if the request's code or files have it, or if exists says that there is such a file or folder.
func ResolvePaths(req *sandbox.Request, exists func(path string) bool) *sandbox.Request {
	if len(req.Files) == 0 && !req.FilesOnly {
		return req
	}
	sources := sync.OnceValue(func() string { return decomposedText(req) })
	inUse := func(name string) bool {
		for prefix := name; Composed(prefix) != prefix; prefix = path.Dir(prefix) {
			if exists(prefix) {
				return true
			}
		}
		spelt := func(part string) bool { return Composed(part) != part && strings.Contains(sources(), part) }
		return spelt(path.Base(name)) || spelt(path.Dir(name))
	}
	resolved := withPaths(req, func(name string) string {
		clean := relative(name)
		if composed := Composed(clean); composed != clean && !inUse(clean) {
			return composed
		}
		return clean
	})
	if checkPaths(resolved) != nil {
		return withPaths(req, relative) // Composing has made two names one.
	}
	return resolved
}

// decomposedText joins those texts of a request that could spell a decomposed name: its code, its steps, and
// files such as a module or a manifest. Each name is looked for in all of it, so the files' share is bounded.
func decomposedText(req *sandbox.Request) string {
	texts := []string{req.Code}
	if req.Project != nil {
		texts = append(texts, req.Project.Steps...)
	}
	room := 1 << 20
	for _, file := range req.Files {
		if len(file.Content) <= room && utf8.Valid(file.Content) && !norm.NFC.IsNormal(file.Content) {
			texts = append(texts, string(file.Content))
			room -= len(file.Content)
		}
	}
	return strings.Join(texts, "\n")
}

// withPaths returns a copy of a request in which each path that it changes has gone through convert.
func withPaths(req *sandbox.Request, convert func(string) string) *sandbox.Request {
	copied := *req
	copied.Files = slices.Clone(req.Files)
	for i, file := range req.Files {
		copied.Files[i].Path = convert(file.Path)
	}
	copied.Remove = slices.Clone(req.Remove)
	for i, name := range req.Remove {
		copied.Remove[i] = convert(name)
	}
	if req.Upload != nil {
		copied.Upload = new(*req.Upload)
		copied.Upload.Path = convert(req.Upload.Path)
	}
	return &copied
}

// checkPaths refuses a bad path, and files that could not all exist together.
func checkPaths(req *sandbox.Request) error {
	names := slices.Clone(req.Remove)
	for _, file := range req.Files {
		names = append(names, file.Path)
	}
	if req.Upload != nil {
		names = append(names, req.Upload.Path)
	}
	if len(names) == 0 {
		return nil
	}
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		clean, err := CleanPath(name)
		if err != nil {
			return err
		}
		if seen[clean] {
			return invalid("the request has the file %q twice", clean)
		}
		seen[clean] = true
	}
	for name := range seen {
		for i := range len(name) {
			if name[i] == '/' && seen[name[:i]] {
				return invalid("the request has %q both as a file and as a folder", name[:i])
			}
		}
	}
	return nil
}
