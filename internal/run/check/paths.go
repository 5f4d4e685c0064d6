package check

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	maxPathLength = 1024
	maxNameLength = 255
)

// CleanPath returns the shortest form of a file's path, and refuses one that is malformed or leads out of
// the work directory. It looks only at the text, and knows nothing of links.
func CleanPath(name string) (string, error) {
	clean := path.Clean(name)
	switch {
	case len(name) > maxPathLength:
		return "", invalid("a path has %d bytes, past the limit of %d", len(name), maxPathLength)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "", invalid("the path %q has a control character or is not UTF-8", name)
	case clean == "." || strings.HasSuffix(name, "/"):
		return "", invalid("the path %q does not name a file", name)
	case path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../"):
		return "", invalid("the path %q is outside the work directory: use a relative path", name)
	}
	for part := range strings.SplitSeq(clean, "/") {
		if len(part) > maxNameLength {
			return "", invalid("the path %q has a name longer than %d bytes", name, maxNameLength)
		}
	}
	return clean, nil
}

// checkPaths refuses a bad path, and files that could not all exist together.
func checkPaths(files []sandbox.File) error {
	if len(files) == 0 {
		return nil
	}
	seen := make(map[string]bool, len(files))
	for _, file := range files {
		clean, err := CleanPath(file.Path)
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
