package client_test

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

type hook = func(string, *pb.RunRequest, forward) (*pb.RunResponse, error)

func changeRequest(change func(*pb.RunRequest)) hook {
	return func(id string, msg *pb.RunRequest, next forward) (*pb.RunResponse, error) {
		change(msg)
		return next(id, msg)
	}
}

func changeAnswer(change func(*pb.RunResponse)) hook {
	return func(id string, msg *pb.RunRequest, next forward) (*pb.RunResponse, error) {
		res, err := next(id, msg)
		change(Must(res, err))
		return res, nil
	}
}

func caught(t *testing.T, err error, want record.Check) {
	t.Helper()
	failure, ok := errors.AsType[*record.Error](err)
	if _, nothingRan := sandbox.NotDispatchedReason(err); !ok || failure.Check != want || nothingRan {
		t.Errorf("got %v, want the %s check to fail", err, want)
	}
}

func TestTamperingIsCaught(t *testing.T) {
	daemon := Serve(t, server.Config{}).URL
	var earlier *pb.RunResponse
	for name, c := range map[string]struct {
		hook  hook
		check record.Check
	}{
		"a byte of code":   {changeRequest(func(m *pb.RunRequest) { m.GetCode().Source = "console.log(6 * 8)" }), record.CheckSection},
		"a dropped floor":  {changeRequest(func(m *pb.RunRequest) { m.MinimumIsolation = 0 }), record.CheckSection},
		"a byte of output": {changeAnswer(func(m *pb.RunResponse) { m.Result.Stdout.Head[0]++ }), record.CheckSection},
		"the tier":         {changeAnswer(func(m *pb.RunResponse) { m.Isolation = pb.Isolation_ISOLATION_VM }), record.CheckSection},
		"a state flag":     {changeAnswer(func(m *pb.RunResponse) { m.State.RolledBack = true }), record.CheckSection},
		"a missing record": {changeAnswer(func(m *pb.RunResponse) { m.Record = nil }), record.CheckRecord},
		"a swapped answer": {func(_ string, m *pb.RunRequest, next forward) (*pb.RunResponse, error) {
			return next("another", m)
		}, record.CheckRequestID},
		"a replayed answer": {func(string, *pb.RunRequest, forward) (*pb.RunResponse, error) { return earlier, nil }, record.CheckRequestID},
		"a replayed answer under the new ID": {func(id string, _ *pb.RunRequest, _ forward) (*pb.RunResponse, error) {
			earlier.RequestId = id
			return earlier, nil
		}, record.CheckSection},
	} {
		t.Run(name, func(t *testing.T) {
			p := &proxy{}
			through := Client(t, p.start(t, daemon), "a")
			req := JS("console.log(6 * 7)")
			req.MinimumIsolation = sandbox.IsolationProcess
			for _, runner := range []sandbox.Runner{through.Sandbox, Must(through.OpenSession(t.Context(), client.SessionOptions{}))} {
				p.onRun = changeAnswer(func(m *pb.RunResponse) { earlier = m })
				if res, err := runner.Run(t.Context(), req); err != nil || res.Stdout.String() != "42\n" {
					t.Fatal("the control failed:", err)
				}
				p.onRun = c.hook
				res, err := runner.Run(t.Context(), req)
				if caught(t, err, c.check); res.Stdout.TotalBytes != 0 {
					t.Error("a part of the answer was returned")
				}
			}
		})
	}
}

func TestAnotherRequestsRefusalIsNotBelieved(t *testing.T) {
	p := &proxy{}
	runner := Client(t, p.start(t, Serve(t, server.Config{}).URL), "a").Sandbox
	for _, own := range []bool{true, false} {
		p.onRun = func(id string, msg *pb.RunRequest, next forward) (*pb.RunResponse, error) {
			if !own {
				Must(next(id, msg))
				id = "another"
			}
			msg.MinimumIsolation = pb.Isolation_ISOLATION_VM
			return next(id, msg)
		}
		_, err := runner.Run(t.Context(), JS("1"))
		if _, nothingRan := sandbox.NotDispatchedReason(err); err == nil || nothingRan != own || errors.Is(err, sandbox.ErrInsufficientIsolation) != own {
			t.Errorf("with its own ID %v, got %v", own, err)
		}
	}
}

func TestAChangedOrDroppedChunkIsCaught(t *testing.T) {
	p := &proxy{}
	runner := Client(t, p.start(t, Serve(t, server.Config{}).URL), "a").Sandbox
	req := JS("console.log('out'); console.error('err')")
	req.OnOutput = func(sandbox.Chunk) {}
	Must(runner.Run(t.Context(), req))
	for _, p.onEvent = range []func(*pb.RunStreamResponse) bool{
		func(m *pb.RunStreamResponse) bool { clear(m.GetChunk().GetData()); return true },
		func(m *pb.RunStreamResponse) bool { return m.GetChunk().GetStream() != pb.Stream_STREAM_STDERR },
	} {
		_, err := runner.Run(t.Context(), req)
		caught(t, err, record.CheckOutput)
	}
}

func TestAHoleInTheChainIsCaught(t *testing.T) {
	daemon, p := Serve(t, server.Config{}).URL, &proxy{}
	options := client.SessionOptions{Key: "shared"}
	mine := Must(Client(t, p.start(t, daemon), "a").OpenSession(t.Context(), options))
	theirs := Must(Client(t, daemon, "a").OpenSession(t.Context(), options))
	Value(t, theirs, "var n = 1")
	if Value(t, mine, "n") != "1" || len(Must(mine.Records(t.Context()))) != 2 {
		t.Fatal("the control did not catch up")
	}
	Value(t, theirs, "n++")
	p.onRecords = func(page *pb.ListRecordsResponse) { page.Records = nil }
	_, err := mine.Run(t.Context(), JS("n"))
	caught(t, err, record.CheckChain)
}

func TestAnotherOpensAnswerIsCaught(t *testing.T) {
	p := &proxy{onOpen: func(m *pb.OpenSessionResponse) { m.RequestId = "another" }}
	_, err := Client(t, p.start(t, Serve(t, server.Config{}).URL), "a").OpenSession(t.Context(), client.SessionOptions{})
	caught(t, err, record.CheckRequestID)
}

// This is the limit that docs/records.md states.
func TestAProxyThatRecomputesTheReceiptIsStoppedOnlyByTLS(t *testing.T) {
	plain := Serve(t, server.Config{})
	forger := &proxy{onRun: func(id string, msg *pb.RunRequest, next forward) (*pb.RunResponse, error) {
		req, res := protoconv.DecodeRequest(msg, id), protoconv.DecodeResult(Must(next(id, msg)))
		res.Value, res.Isolation = "43", sandbox.IsolationVM
		res.Record = record.Seal(&req, &res, record.Chain{})
		return protoconv.EncodeResult(&res), nil
	}}
	if got := Value(t, Client(t, forger.start(t, plain.URL), "a").Sandbox, "6 * 7"); got != "43" {
		t.Fatal("over plain HTTP, the forgery gave", got)
	}

	serveTLS := func(s *httptest.Server) (caFile string) {
		caFile, keyFile := Certificate(t)
		s.TLS = &tls.Config{Certificates: []tls.Certificate{Must(tls.LoadX509KeyPair(caFile, keyFile))}}
		s.Config.ErrorLog = log.New(io.Discard, "", 0)
		s.StartTLS()
		t.Cleanup(s.Close)
		return caFile
	}
	daemon, impostor := httptest.NewUnstartedServer(plain.Config.Handler), forger.server(t, plain.URL)
	trusted := serveTLS(daemon)
	serveTLS(impostor)
	dial := func(url string) sandbox.Runner {
		return Must(client.New(client.Config{URL: url, Token: "token-a", CAFile: trusted})).Sandbox
	}
	if got := Value(t, dial(daemon.URL), "6 * 7"); got != "42" {
		t.Error("the daemon gave", got)
	}
	_, err := dial(impostor.URL).Run(t.Context(), JS("6 * 7"))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Error("the impostor gave", err)
	}
}
