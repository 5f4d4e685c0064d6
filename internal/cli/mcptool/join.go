package mcptool

import (
	"maps"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// joinResults makes one result of a cell, which has one for each of its pauses. The record is the last one's.
func joinResults(cell client.Cell) sandbox.Result {
	joined := cell.Last()
	if len(cell) == 1 {
		return joined
	}
	joined.Stdout = sandbox.Output{}
	joined.Stderr = sandbox.Output{}
	joined.Displays = nil
	joined.Calls = nil
	joined.Files = nil
	// A file's latest change stands for all of them.
	changes := map[string]sandbox.FileChange{}
	var unlisted int64
	for _, res := range cell {
		joined.Stdout = appendOutput(joined.Stdout, res.Stdout)
		joined.Stderr = appendOutput(joined.Stderr, res.Stderr)
		joined.Displays = append(joined.Displays, res.Displays...)
		joined.Calls = append(joined.Calls, res.Calls...)
		for _, file := range res.Files {
			changes[file.Path] = file
		}
		unlisted += res.FilesTotal - int64(len(res.Files))
	}
	for _, path := range slices.Sorted(maps.Keys(changes)) {
		joined.Files = append(joined.Files, changes[path])
	}
	joined.FilesTotal = int64(len(changes)) + unlisted
	joined.State.FreshInterpreter = cell[0].State.FreshInterpreter
	// A rollback goes back only as far as the last pause, so it has not undone the cell.
	joined.State.RolledBack = false
	return joined
}

// rollbackNotice is for a cell that was rolled back to a pause, which the state flags cannot say.
func rollbackNotice(cell client.Cell) string {
	if len(cell) > 1 && cell.Last().State.RolledBack {
		return say("rolledBackToPause")
	}
	return ""
}

// appendOutput keeps all before the first cut and all after the last, so that the whole has one cut at most.
func appendOutput(first, next sandbox.Output) sandbox.Output {
	joined := sandbox.Output{Head: first.Head, Tail: next.Tail, TotalBytes: first.TotalBytes + next.TotalBytes}
	switch {
	case !first.Truncated():
		joined.Head = slices.Concat(first.Head, next.Head)
	case !next.Truncated():
		joined.Tail = slices.Concat(first.Tail, next.Head)
	}
	return joined
}
