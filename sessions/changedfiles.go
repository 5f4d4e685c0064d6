package sessions

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file works out a result's list of files, from the parts that its call changed.

// contents has the hashes of some regular files, by path.
type contents map[string][sha256.Size]byte

// contentsBefore returns the changed files as the code found them, which is after the request's own were
// written. Call it before the changes are applied to the manifest.
func (m manifest) contentsBefore(req *sandbox.Request, changes map[string][]byte) contents {
	before := contents{}
	for name := range changes {
		if info, found := m[name]; found && isFile(name) && info.fileSize >= 0 {
			before[strings.TrimPrefix(name, sandbox.PartFile)] = info.content
		}
	}
	for _, file := range check.ResolvePaths(req, m.hasFile).Files {
		before[file.Path] = sha256.Sum256(file.Content)
	}
	return before
}

// changedFiles returns what the code did to regular files, sorted by path, once the changes have been applied.
// It leaves out a file whose name the API would not accept.
func (m manifest) changedFiles(before contents, changes map[string][]byte) (files []sandbox.FileChange) {
	paths := slices.Collect(maps.Keys(before))
	for name := range changes {
		if isFile(name) {
			paths = append(paths, strings.TrimPrefix(name, sandbox.PartFile))
		}
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if _, err := check.CleanPath(path); err != nil {
			continue
		}
		old, existed := before[path]
		now, found := m[sandbox.PartFile+path]
		exists := found && now.fileSize >= 0
		switch {
		case existed && !exists:
			files = append(files, sandbox.FileChange{Path: path, Removed: true})
		case exists && (!existed || old != now.content):
			files = append(files, sandbox.FileChange{Path: path, Size: now.fileSize, SHA256: hex.EncodeToString(now.content[:])})
		}
	}
	return files
}
