package box

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	gVisorKernel = "4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016"
	linuxKernel  = "6.1.0 #1 SMP"
	testDisk     = 1 << 20
)

// A fakeProvider makes boxes whose supervisor is a goroutine at the other end of a pipe.
type fakeProvider struct {
	// mu guards the provider and all its boxes.
	mu    sync.Mutex
	boxes []*fakeBox
	// attempts has the time of each call of Create.
	attempts []time.Time

	createErr error
	attachErr error
	kernel    string
	probe     protocol.Probe
	// tamper may change the frames that answer a request.
	tamper func(request, stdout, last *protocol.Message)
	// destroyTime is how long Destroy takes.
	destroyTime time.Duration
}

// A fakeBox is the state that outlives a stream.
type fakeBox struct {
	name      string
	stream    net.Conn
	destroyed bool
	paused    bool
	token     string
	calls     uint64
	lastID    uint64
	restored  []string
}

// with runs a function that reads or changes the provider or its boxes.
func (p *fakeProvider) with(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *fakeProvider) Create(context.Context) (Box, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.attempts = append(p.attempts, time.Now())
	if p.createErr != nil {
		return nil, p.createErr
	}
	b := &fakeBox{name: fmt.Sprint("box-", len(p.boxes))}
	p.boxes = append(p.boxes, b)
	return p.connect(b), nil
}

func (p *fakeProvider) Attach(_ context.Context, name string) (Box, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.attachErr != nil {
		return nil, p.attachErr
	}
	for _, b := range p.boxes {
		if b.name == name && !b.destroyed {
			_ = b.stream.Close()
			return p.connect(b), nil
		}
	}
	return nil, sandbox.ErrSandboxGone
}

func (p *fakeProvider) Discard(_ context.Context, name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.boxes {
		if b.name == name {
			b.destroyed = true
			_ = b.stream.Close()
		}
	}
	return nil
}

func (p *fakeProvider) connect(b *fakeBox) Box {
	host, guest := net.Pipe()
	b.stream = guest
	go p.supervise(b, guest)
	return &fakeConn{Conn: host, provider: p, box: b}
}

func (p *fakeProvider) supervise(b *fakeBox, stream net.Conn) {
	defer stream.Close()
	in := protocol.NewReader(stream)
	in.Bound(sandbox.Limits{}.WithDefaults())
	out := protocol.NewWriter(stream)
	for {
		request, err := in.Read()
		if err != nil {
			return
		}
		frames := p.answer(b, request)
		if len(frames) == 0 {
			return
		}
		for _, m := range frames {
			m.ID = request.ID
			_ = out.Write(m)
		}
	}
}

// answer returns no frames to end the stream. A cell prints its box's name.
func (p *fakeProvider) answer(b *fakeBox, request *protocol.Message) (frames []*protocol.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.lastID = max(b.lastID, request.ID)
	stdout := &protocol.Message{Kind: protocol.Stdout, Blobs: blobs(b.name)}
	last := &protocol.Message{Kind: protocol.Done}
	switch request.Kind {
	case protocol.Hello:
		last.Detail = p.kernel
	case protocol.Keep:
		b.token = request.Token
	case protocol.Restore:
		for pair := range slices.Chunk(request.Blobs, 2) {
			b.restored = append(b.restored, string(pair[0]))
		}
	case protocol.Attach:
		if request.Token != b.token || request.Calls != b.calls {
			return nil
		}
		last.Ticket = b.lastID
	case protocol.Simulators:
		last.Blobs = blobs("[]")
	case protocol.Exec:
		b.calls++
		last.Outcome = sandbox.OutcomeOK
		if strings.HasSuffix(string(request.Blob(1)), " probe") {
			stdout.Blobs[0], _ = json.Marshal(p.probe)
		}
		frames = append(frames, stdout)
	}
	if p.tamper != nil {
		p.tamper(request, stdout, last)
	}
	return append(frames, last)
}

// A fakeConn is one host's hold on a fakeBox.
type fakeConn struct {
	net.Conn
	provider *fakeProvider
	box      *fakeBox
}

func (c *fakeConn) Pause(context.Context) error {
	c.provider.with(func() { c.box.paused = true })
	return nil
}

func (c *fakeConn) Resume(context.Context) error {
	c.provider.with(func() { c.box.paused = false })
	return nil
}

func (c *fakeConn) ExitStatus(context.Context) Exit      { return Exit{Stderr: "it broke"} }
func (c *fakeConn) Keep(context.Context) (string, error) { return c.box.name, nil }
func (c *fakeConn) Detach()                              { _ = c.Close() }

func (c *fakeConn) Destroy() {
	_ = c.Close()
	time.Sleep(c.provider.destroyTime)
	c.provider.with(func() { c.box.destroyed = true })
}

// wantBoxes checks how many boxes were ever made, and how many of them are still there.
func (p *fakeProvider) wantBoxes(t *testing.T, wantMade, wantLive int) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	live := 0
	for _, b := range p.boxes {
		if !b.destroyed {
			live++
		}
	}
	if len(p.boxes) != wantMade || live != wantLive {
		t.Fatalf("%d boxes were made and %d live, want %d and %d", len(p.boxes), live, wantMade, wantLive)
	}
}

// testPool returns a pool that has been offered, and that closes with the test.
func testPool(t *testing.T, provider *fakeProvider, tier sandbox.Isolation, boxes sandbox.Boxes) *Pool {
	boxes.Limits = sandbox.Limits{DiskBytes: testDisk}.WithDefaults()
	boxes.PauseAfter = time.Hour
	pool := NewPool(provider, Config{Boxes: boxes})
	pool.Offer("fake", tier, "digest", &Proof{})
	t.Cleanup(pool.Close)
	return pool
}

func mustStart(t *testing.T, pool *Pool, options sandbox.StartOptions) sandbox.Instance {
	t.Helper()
	in, err := pool.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

// runCell returns the name of the box that ran it.
func runCell(t *testing.T, in sandbox.Instance) (string, error) {
	var stdout strings.Builder
	request := &sandbox.Request{Language: sandbox.LanguagePython, Code: "1"}
	_, err := in.Exec(t.Context(), sandbox.Call{Request: request, Timeout: time.Minute, Stdout: &stdout, Stderr: io.Discard})
	return stdout.String(), err
}

func mustRunCell(t *testing.T, in sandbox.Instance) string {
	t.Helper()
	name, err := runCell(t, in)
	if err != nil {
		t.Fatal(err)
	}
	return name
}

func wantRefusal(t *testing.T, err error, want sandbox.Reason, text string) {
	t.Helper()
	reason, refused := sandbox.NotDispatchedReason(err)
	if !refused || reason != want || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want a refusal for %v that says %q", err, want, text)
	}
}
