package sandbox

import (
	"fmt"
	"unicode/utf8"
)

// Output is what a result keeps of one stream. Within [Limits.OutputBytes] it is
// all in Head; beyond it, the middle is left out.
type Output struct {
	// Head has the first bytes of the stream. Tail has the last, and is empty unless the stream was cut.
	Head, Tail []byte
	// TotalBytes is the length of the whole stream, cut or not.
	TotalBytes int64
	// SHA256 is the hash of the whole stream, cut or not.
	SHA256 string
}

// Truncated reports whether the middle was left out.
func (o Output) Truncated() bool { return int64(len(o.Head)+len(o.Tail)) < o.TotalBytes }

// String returns the stream, with a line that marks any cut. A character that the
// cut splits is left out whole.
func (o Output) String() string {
	if !o.Truncated() {
		return string(o.Head)
	}
	head := trimPartialEnd(o.Head)
	tail := trimPartialStart(o.Tail)
	leftOut := o.TotalBytes - int64(len(head)+len(tail))
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, leftOut, tail)
}

// trimPartialEnd drops the first bytes of a character from the end of text, if its other bytes are missing.
func trimPartialEnd(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if !utf8.RuneStart(text[i]) {
			continue
		}
		if utf8.FullRune(text[i:]) {
			return text
		}
		return text[:i]
	}
	return text
}

// trimPartialStart drops the last bytes of a character from the start of text.
func trimPartialStart(text []byte) []byte {
	for i := 1; i < utf8.UTFMax && len(text) > 0 && !utf8.RuneStart(text[0]); i++ {
		text = text[1:]
	}
	return text
}

// Stream names an output stream.
type Stream int32

// The streams.
const (
	Stdout Stream = iota + 1
	Stderr
)

// A Chunk is a piece of live output. It may end in the middle of a character.
type Chunk struct {
	Stream Stream
	Data   []byte
}

// Streamed describes live output that stopped early. It has the hash of as much of each stream as was sent
// in chunks, so that a client can still check them.
type Streamed struct {
	StdoutSHA256, StderrSHA256 string
}
