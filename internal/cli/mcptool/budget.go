package mcptool

import (
	"cmp"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A share is one of the texts that divide a budget, and the place for what is kept of it.
type share struct {
	into *string
	from sandbox.Output
}

func asOutput(text string) sandbox.Output {
	return sandbox.Output{Head: []byte(text), TotalBytes: int64(len(text))}
}

// shareBudget fits several texts into one budget of bytes. Short ones stay whole. Long ones divide
// what is left equally, and each keeps its head and its tail.
func shareBudget(budget int, shares ...share) (truncated bool) {
	// The shortest go first, so that what they do not use is left for the longer ones.
	slices.SortStableFunc(shares, func(a, b share) int { return cmp.Compare(a.from.TotalBytes, b.from.TotalBytes) })
	for i, s := range shares {
		kept := shorten(s.from, budget/(len(shares)-i))
		budget -= len(kept.Head) + len(kept.Tail)
		truncated = truncated || kept.Truncated()
		*s.into = markCut(kept)
	}
	return truncated
}

// shorten cuts the middle out of a stream, to leave at most size bytes. It works on bytes and not on
// marked text, so that a stream which the sandbox has already cut gets one marker, with the true count.
func shorten(out sandbox.Output, size int) sandbox.Output {
	if len(out.Head)+len(out.Tail) <= size {
		return out
	}
	end := out.Head
	if out.Truncated() {
		end = out.Tail
	}
	out.Tail = end[max(0, len(end)-size/2):]
	out.Head = out.Head[:min(len(out.Head), size-len(out.Tail))]
	return out
}

// markCut returns a stream as text, with a marker in place of any cut. A character that the cut split
// counts as cut.
func markCut(out sandbox.Output) string {
	if !out.Truncated() {
		return string(out.Head)
	}
	head := withoutSplitEnd(out.Head)
	tail := withoutSplitStart(out.Tail)
	marker := say("outputCut", "count", out.TotalBytes-int64(len(head)+len(tail)))
	return string(head) + "\n" + marker + "\n" + string(tail)
}
