package result

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A capture is the writer for one output stream. It hashes the whole stream, keeps its head and its tail,
// each up to half of limit, and passes everything on to the live output.
type capture struct {
	stream sandbox.Stream
	limit  int
	live   *LiveOutput
	sum    hash.Hash
	total  int64
	head   []byte
	// tail has the latest bytes after the head. It is cut back only when it has doubled, so that each byte
	// is moved at most once.
	tail []byte
}

func newCapture(stream sandbox.Stream, limit int64, live *LiveOutput) *capture {
	return &capture{
		stream: stream,
		limit:  int(limit),
		live:   live,
		sum:    sha256.New(),
	}
}

func (c *capture) Write(p []byte) (int, error) {
	c.sum.Write(p)
	c.total += int64(len(p))
	c.live.offer(c.stream, p)

	n := min(len(p), c.limit/2-len(c.head))
	c.head = append(c.head, p[:n]...)
	keep := c.limit - c.limit/2
	if len(c.tail) > 2*keep {
		c.tail = append(c.tail[:0], last(c.tail, keep)...)
	}
	c.tail = append(c.tail, last(p[n:], keep)...)
	return len(p), nil
}

func (c *capture) output() sandbox.Output {
	out := sandbox.Output{TotalBytes: c.total, SHA256: hexSum(c.sum)}
	if c.total <= int64(c.limit) {
		out.Head = append(c.head, c.tail...) //nolint:gocritic // Nothing writes to the capture after this.
	} else {
		out.Head = c.head
		out.Tail = slices.Clone(last(c.tail, c.limit-len(c.head)))
	}
	return out
}

func last(p []byte, n int) []byte { return p[max(0, len(p)-n):] }

func hexSum(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)) }
