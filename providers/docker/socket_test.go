package docker_test

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/docker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// countingHost never answers "hang", answers "large" with 16 MiB, and sends anything else back.
type countingHost struct {
	calls atomic.Int32
	large []byte
}

func (h *countingHost) Call(ctx context.Context, message []byte) []byte {
	h.calls.Add(1)
	if bytes.HasPrefix(message, []byte("hang")) {
		<-ctx.Done()
	} else if string(message) == "large" {
		return h.large
	}
	return message
}

const byHand = `import os, socket, struct, time
def connect():
  s = socket.socket(socket.AF_UNIX); s.connect('/tmp/.plimsoll-broker'); return s
def frame(message, id=7): return struct.pack('>II', id, len(message)) + message
def answer(s):
  try: head = s.recv(8, socket.MSG_WAITALL)
  except ConnectionError: return None
  if head: id, length = struct.unpack('>II', head); return id, s.recv(length, socket.MSG_WAITALL) if length else b''
def ask(data, s=None):
  s = s or connect()
  try: s.sendall(data); s.shutdown(socket.SHUT_WR)
  except OSError: return None
  return answer(s)
def removable():
  try: os.unlink('/tmp/.plimsoll-broker'); return True
  except PermissionError: return False
`

func TestTheSocketByHand(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		provider, _ := start(t, docker.Config{Runtime: runtime, Boxes: sandbox.Boxes{PoolSize: -1, Limits: sandbox.Limits{MemoryBytes: 512 << 20}}})
		box := Must(provider.Backend.Start(t.Context(), sandbox.StartOptions{Session: true}))
		defer box.Close()
		large := make([]byte, 16<<20)
		for _, c := range []struct {
			name, code string
			// An empty value means that the code blocks until its timeout.
			value    string
			maxCalls int32
		}{
			{"set up", byHand + "1", "1", 0},
			{"garbage is the broker's to judge", `ask(frame(b'\xff{', 2**32 - 1)), ask(frame(b''))`, `((4294967295, b'\xff{'), (7, b''))`, 2},
			{"a length past the limit", `[ask(struct.pack('>II', 1, n) + b'x') for n in (2**32 - 1, 2**23 + 1)]`, "[None, None]", 0},
			{"a cut message", `[ask(frame(b'abc')[:n]) for n in (3, 7, 10)]`, "[None, None, None]", 0},
			{"too many connections", "held = [connect() for _ in range(256)]; ask(frame(b'a')), ask(frame(b'b'), held[0])", "(None, (7, b'b'))", 1},
			{"an earlier cell's connection", "[ask(frame(b'a'), held[1])]", "[None]", 0},
			{"an earlier cell's answer", "held = connect(); held.sendall(frame(b'hang')); 1", "1", 1},
			{"never comes", "[answer(held)]", "[None]", 0},
			{"replace the socket", "removable()", "False", 0},
			{"a flood of small requests", "s = connect()\nwhile True: s.sendall(frame(b'hang') * 100)", "", 1024},
			{"a flood of large requests", "s = connect()\nwhile True: s.sendall(frame(b'hang' * 2**21))", "", 4},
			{"answers that are never read", "s = connect(); s.sendall(frame(b'large') * 200); time.sleep(99)", "", 200},
			{"and all is well", "ask(frame(b'a'))", "(7, b'a')", 1},
		} {
			host, req, outcome := &countingHost{large: large}, python(c.code), sandbox.OutcomeOK
			call := sandbox.Call{Request: &req, Timeout: time.Minute, Stdout: io.Discard, Stderr: io.Discard, Host: host}
			if c.value == "" {
				call.Timeout, outcome = 2*time.Second, sandbox.OutcomeTimeout
			}
			done, err := box.Exec(t.Context(), call)
			if err != nil || done.Outcome != outcome || done.Value != c.value || !done.State.StateKept || host.calls.Load() > c.maxCalls {
				t.Errorf("%s: got %s, %q, %+v, %+v, %v after %d calls", c.name, done.Outcome, done.Value, done.Error, done.State, err, host.calls.Load())
			}
		}
	})
}
