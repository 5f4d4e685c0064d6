package mcptool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A share is one text's claim on a budget.
type share struct {
	into *string
	from sandbox.Output
}

func whole(text string) sandbox.Output {
	return sandbox.Output{Head: []byte(text), TotalBytes: int64(len(text))}
}

// shareBudget fits several texts into one budget of bytes. Short ones stay whole, and long ones share
// the rest equally, each as its head and its tail.
func shareBudget(budget int, shares ...share) (truncated bool) {
	slices.SortStableFunc(shares, func(a, b share) int { return cmp.Compare(a.from.TotalBytes, b.from.TotalBytes) })
	for i, s := range shares {
		kept := shorten(s.from, budget/(len(shares)-i))
		budget -= len(kept.Head) + len(kept.Tail)
		truncated = truncated || kept.Truncated()
		*s.into = markCut(kept)
	}
	return truncated
}

// shorten works on the bytes, so that a stream that is already cut gets one marker with the true count.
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

func markCut(out sandbox.Output) string {
	if !out.Truncated() {
		return string(out.Head)
	}
	head, tail := withoutSplitEnd(out.Head), withoutSplitStart(out.Tail)
	return fmt.Sprintf("%s\n[... %d bytes cut ...]\n%s", head, out.TotalBytes-int64(len(head)+len(tail)), tail)
}

func withoutSplitEnd(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}

func withoutSplitStart(text []byte) []byte {
	for i := 1; i < utf8.UTFMax && len(text) > 0 && !utf8.RuneStart(text[0]); i++ {
		text = text[1:]
	}
	return text
}

// clip keeps the start of a text.
func clip(text string, chars int) string {
	for i := range text {
		if chars--; chars < 0 {
			return text[:i] + "..."
		}
	}
	return text
}

func joinNonEmpty(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), separator)
}
