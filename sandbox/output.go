package sandbox

import (
	"fmt"
	"unicode/utf8"
)

// Output is what a result keeps of one stream. Within [Limits.OutputBytes] it is
// all in Head; beyond it, the middle is left out.
type Output struct {
	Head, Tail []byte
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
	head, tail := o.Head, o.Tail
	for i := len(head) - 1; i >= max(0, len(head)-utf8.UTFMax); i-- {
		if utf8.RuneStart(head[i]) {
			if !utf8.FullRune(head[i:]) {
				head = head[:i]
			}
			break
		}
	}
	for i := 1; i < utf8.UTFMax && len(tail) > 0 && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, o.TotalBytes-int64(len(head)+len(tail)), tail)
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

// Streamed has the hashes of the beginnings of the streams that were sent as chunks.
type Streamed struct {
	StdoutSHA256, StderrSHA256 string
}
