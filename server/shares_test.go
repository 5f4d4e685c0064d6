package server_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"

	"github.com/plimsoll-sandbox/plimsoll/client"
	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// impatient returns a client that takes the first refusal for an answer.
func impatient(t *testing.T, url, token string) *client.Client {
	c := Must(client.New(client.Config{URL: url, Token: token, BusyWait: -1}))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func chatOf(t *testing.T, c *client.Client, user string) *client.Session {
	return Must(c.OpenSession(t.Context(), client.SessionOptions{User: user}))
}

// begin returns once the code is running. It runs until the test ends.
func begin(t *testing.T, runner sandbox.Runner, code string) {
	t.Helper()
	running, failed := make(chan struct{}, 1), make(chan error, 1)
	req := JS("console.log('running');" + code)
	req.Timeout, req.OnOutput = 5*time.Minute, func(sandbox.Chunk) { running <- struct{}{} }
	go func() { _, err := runner.Run(t.Context(), req); failed <- err }()
	select {
	case <-running:
	case err := <-failed:
		t.Fatal("the cell did not begin:", err)
	}
}

const sleepForEver = "await new Promise((wake) => setTimeout(wake, 1e6))"

func TestCellsThatWaitHoldNoProcessor(t *testing.T) {
	c := impatient(t, Serve(t, server.Config{ConcurrentRuns: 1, QueueWait: time.Minute}).URL, "token-app")
	for range 20 {
		begin(t, chatOf(t, c, "sleeper"), sleepForEver)
	}
	Value(t, chatOf(t, c, "sleeper"), "1")
}

func TestUsersWhoSpinTakeTurnsWithOthers(t *testing.T) {
	c := impatient(t, Serve(t, server.Config{ConcurrentRuns: 2, QueueWait: time.Minute}).URL, "token-app")
	for i := range 5 {
		begin(t, chatOf(t, c, fmt.Sprint("spinner", i)), "for (;;);")
	}
	Value(t, chatOf(t, c, "ann"), "await new Promise((wake) => setTimeout(wake, 1))")
}

func TestWaitingForAProcessorIsNotChargedToTheTimeLimit(t *testing.T) {
	c := impatient(t, Serve(t, server.Config{ConcurrentRuns: 1, QueueWait: time.Minute}).URL, "token-app")
	for i := range 10 {
		begin(t, chatOf(t, c, fmt.Sprint("spinner", i)), "for (;;);")
	}
	// After each sleep it waits behind ten turns of 20 ms, which comes to twice its limit.
	req := JS("for (let i = 0; i < 20; i++) await new Promise((wake) => setTimeout(wake, 1))")
	req.Timeout = 2 * time.Second
	if res := Must(chatOf(t, c, "ann").Run(t.Context(), req)); res.Outcome != sandbox.OutcomeOK || res.Duration < req.Timeout {
		t.Errorf("got %s after %s", res.Outcome, res.Duration)
	}
}

// sendUnread sends a request, and never reads its answer.
func sendUnread(t *testing.T, address, token, procedure, body string) {
	conn := Must(new(net.Dialer).DialContext(t.Context(), "tcp", address))
	t.Cleanup(func() { _ = conn.Close() })
	const format = "POST %s HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s"
	Must(fmt.Fprintf(conn, format, procedure, token, len(body), body))
}

func TestAPageUsesUpOnlyItsOwnShare(t *testing.T) {
	const token = "the-application's-token"
	listening := Serve(t, server.Config{Callers: server.SingleToken(token), MemoryBytes: 4 << 30})
	address := listening.Listener.Addr().String()
	app := impatient(t, listening.URL, token)
	other := chatOf(t, app, "ann")
	othersAreServed := func(t *testing.T) {
		t.Helper()
		content := make([]byte, 1<<20)
		Must(other.WriteFiles(t.Context(), sandbox.File{Path: "upload", Content: content}))
		if got := Must(other.ReadFile(t.Context(), "upload")); len(got) != len(content) {
			t.Error("another user read", len(got))
		}
	}
	pageIsRefused := func(t *testing.T, token, words string) {
		t.Helper()
		Eventually(t, "the page is refused", func() bool {
			_, err := impatient(t, listening.URL, token).Describe(t.Context())
			return err != nil && strings.Contains(err.Error(), words)
		})
	}

	t.Run("with answers that it does not read", func(t *testing.T) {
		session := chatOf(t, app, "ann")
		Value(t, session, "require('fs').writeFileSync('large', new Uint8Array(30 << 20))")
		page, _, err := session.MintToken(t.Context(), 0)
		Must(0, err)
		for range 4 {
			sendUnread(t, address, page, rpc.SandboxServiceReadFileProcedure, `{"protocol": 1, "path": "large", "sessionId": "`+session.ID()+`"}`)
		}
		pageIsRefused(t, page, "answers that it has not read")
		othersAreServed(t)
		Value(t, session, "1")
	})
	t.Run("with calls that queue behind a slow one", func(t *testing.T) {
		session := chatOf(t, app, "ann")
		begin(t, session, sleepForEver)
		page, _, err := session.MintToken(t.Context(), 0)
		Must(0, err)
		body := `{"protocol": 1, "sessionId": "` + session.ID() + `", ` + strings.Repeat(" ", 300<<10) + cell + `}`
		for range 16 {
			sendUnread(t, address, page, rpc.SandboxServiceRunProcedure, body)
		}
		pageIsRefused(t, page, "16 requests open")
		othersAreServed(t)
	})
}

func TestARequestThatIsFarTooLargeGetsItsRefusal(t *testing.T) {
	address := Serve(t, server.Config{}).Listener.Addr().String()
	conn := Must(new(net.Dialer).DialContext(t.Context(), "tcp", address))
	defer conn.Close()
	// Like many clients, this one sends all before it reads anything.
	req := Must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://x"+rpc.SandboxServiceRunProcedure, bytes.NewReader(make([]byte, 60<<20))))
	req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer token-a"}}
	Must(0, req.Write(conn))
	res := Must(http.ReadResponse(bufio.NewReader(conn), req)) //nolint:bodyclose // The connection is closed.
	if body := Must(io.ReadAll(res.Body)); !bytes.Contains(body, []byte("the request is too large")) {
		t.Errorf("got %s", body)
	}
}

func TestUsageAndTheLogNameEachUser(t *testing.T) {
	var log bytes.Buffer
	listening := Serve(t, server.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	c := Client(t, listening.URL, "app")
	var running time.Duration
	for _, user := range []string{"ann", "ann", "bob\nlevel=ERROR", ""} {
		session := chatOf(t, c, user)
		running += Must(session.Run(t.Context(), JS("1"))).Duration
	}
	Value(t, chatOf(t, Client(t, listening.URL, "other"), "ann"), "1")

	total, users, err := c.Usage(t.Context(), client.UsageFilter{})
	if err != nil || total.Calls != 4 || total.Running != running || len(users) != 2 {
		t.Fatalf("got %+v and %+v, with %v", total, users, err)
	}
	var stored int64
	for _, info := range Must(c.Sessions(t.Context(), client.SessionFilter{User: "ann"})) {
		stored += info.StoredBytes
	}
	if ann := users[0]; ann.User != "ann" || ann.Calls != 2 || ann.Sessions != 2 || ann.StoredBytes != stored || ann.Running <= 0 {
		t.Errorf("ann's usage is %+v, and her sessions have %d bytes", ann, stored)
	}
	listening.Close()
	if got := log.String(); strings.Count(got, " user=ann ") != 3 || !strings.Contains(got, ` user="bob\nlevel=ERROR" `) {
		t.Error("the log is", got)
	}
}
