package mcptool

import "github.com/plimsoll-sandbox/plimsoll/sandbox"

// These keep a call that unpacks an archive from filling the model's context.
const (
	filesListed     = 50
	pathBytesListed = 4096
)

// A changedFile is a file that the code made, changed or removed. One that was removed has no size.
type changedFile struct {
	Path    string `json:"path"`
	Size    *int64 `json:"size,omitempty"`
	Removed bool   `json:"removed,omitempty"`
}

// changedFiles lists the first files that a call changed. It never cuts a path, which would then be wrong.
func changedFiles(res *sandbox.Result) (listed []changedFile) {
	room := pathBytesListed
	for _, file := range res.Files[:min(len(res.Files), filesListed)] {
		room -= len(file.Path)
		if room < 0 {
			break
		}
		entry := changedFile{Path: file.Path, Removed: file.Removed}
		if !file.Removed {
			entry.Size = &file.Size
		}
		listed = append(listed, entry)
	}
	return listed
}
