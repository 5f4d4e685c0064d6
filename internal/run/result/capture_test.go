package result

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestCaptureKeepsHeadAndTailHoweverItIsWritten(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		limit := 1 + random.IntN(40)
		whole := []byte(string([]rune(strings.Repeat("aé€😀", 20))[:random.IntN(80)]))
		c := newCapture(sandbox.Stdout, int64(limit), nil)
		for rest := whole; len(rest) > 0; {
			n := 1 + random.IntN(min(len(rest), 1+random.IntN(60)))
			_, _ = c.Write(rest[:n])
			rest = rest[n:]
		}
		out := c.output()
		if !bytes.HasPrefix(whole, out.Head) || !bytes.HasSuffix(whole, out.Tail) || len(out.Head)+len(out.Tail) != min(limit, len(whole)) ||
			out.Truncated() != (len(whole) > limit) || out.SHA256 != record.Hash(whole) || !utf8.ValidString(out.String()) {
			t.Fatalf("seed %d: %q within %d became %+v", seed, whole, limit, out)
		}
	}
}
