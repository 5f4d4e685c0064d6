package client_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// twoWorkers opens one session through a proxy, and again directly.
func twoWorkers(t *testing.T) (p *proxy, through *client.Client, mine, theirs *client.Session) {
	t.Helper()
	daemon, p := Serve(t, server.Config{}).URL, &proxy{}
	through = Client(t, p.start(t, daemon), "a")
	options := client.SessionOptions{Key: "k"}
	return p, through, Must(through.OpenSession(t.Context(), options)), Must(Client(t, daemon, "a").OpenSession(t.Context(), options))
}

func TestFork(t *testing.T) {
	p, _, mine, theirs := twoWorkers(t)
	last := Must(theirs.Run(t.Context(), JS(increment))).Record
	fork := Must(mine.Fork(t.Context(), "copy"))
	res := Must(fork.Run(t.Context(), JS(increment)))
	want := sandbox.Origin{SessionSHA256: last.SessionSHA256, Sequence: 1, SHA256: last.SHA256}
	if res.Value != "2" || res.Record.Origin != want || !fork.InterpreterCopied() || Value(t, mine, "n") != "1" {
		t.Errorf("the fork gave %s, from %+v", res.Value, res.Record.Origin)
	}
	if info := Must(fork.Info(t.Context())); info.Key != "copy" || info.Origin != want || len(Must(fork.Records(t.Context()))) != 1 {
		t.Errorf("got %+v", info)
	}

	for name, change := range map[string]func(*pb.Origin){
		"another session": func(o *pb.Origin) { o.SessionSha256 = last.SHA256 },
		"another record":  func(o *pb.Origin) { o.RecordSha256 = last.SHA256 },
		"an older record": func(o *pb.Origin) { o.Sequence, o.RecordSha256 = 1, last.SHA256 },
		"a future record": func(o *pb.Origin) { o.Sequence++ },
	} {
		p.onFork = func(m *pb.ForkSessionResponse) { change(m.GetSession().GetOrigin()) }
		_, err := mine.Fork(t.Context(), name)
		caught(t, err, record.CheckChain)
	}

	// An older copy, passed off as a new one, shows in its first record.
	p.onFork = nil
	stale := Must(mine.Fork(t.Context(), ""))
	Value(t, mine, increment)
	p.onFork = func(m *pb.ForkSessionResponse) { m.SessionId, m.Session.SessionId = stale.ID(), stale.ID() }
	_, err := Must(mine.Fork(t.Context(), "")).Run(t.Context(), JS("n"))
	caught(t, err, record.CheckChain)
}

func TestRewindAndForkAt(t *testing.T) {
	p, _, mine, theirs := twoWorkers(t)
	var records []sandbox.Record
	for range 3 {
		records = append(records, Must(theirs.Run(t.Context(), JS(increment))).Record)
	}
	fork := Must(mine.ForkAt(t.Context(), "copy", 1))
	if res := Must(fork.Run(t.Context(), JS(increment))); res.Value != "2" || res.Record.Origin.SHA256 != records[0].SHA256 || !fork.InterpreterCopied() {
		t.Errorf("the fork gave %s, from %+v", res.Value, res.Record.Origin)
	}
	if got := Value(t, Must(mine.ForkAt(t.Context(), "", 0)), "typeof n"); got != "'undefined'" {
		t.Error("a fork of the start gave", got)
	}
	if res := Must(mine.Rewind(t.Context(), sandbox.Rewind{ToSequence: 2})); res.Record.Sequence != 4 || Value(t, theirs, "n") != "2" {
		t.Errorf("got %+v", res)
	}
	state, info := Must(theirs.StoreVariables(t.Context())), Must(mine.Info(t.Context()))
	if state != (sandbox.EarlierState{Sequence: 5, Exact: true}) || len(info.EarlierStates) != 5 {
		t.Errorf("got %+v and %+v", state, info)
	}
	if desc := Must(Client(t, Serve(t, server.Config{}).URL, "a").Describe(t.Context())); desc.EarlierStates != 20 {
		t.Error("the daemon keeps", desc.EarlierStates)
	}

	for name, change := range map[string]func(*pb.Origin){
		"another session": func(o *pb.Origin) { o.SessionSha256 = records[0].SHA256 },
		"another digest":  func(o *pb.Origin) { o.RecordSha256 = records[1].SHA256 },
		"another record":  func(o *pb.Origin) { o.Sequence, o.RecordSha256 = 2, records[1].SHA256 },
	} {
		p.onFork = func(m *pb.ForkSessionResponse) { change(m.GetSession().GetOrigin()) }
		_, err := mine.ForkAt(t.Context(), name, 1)
		caught(t, err, record.CheckChain)
	}
}

func TestPastCalls(t *testing.T) {
	p, _, mine, theirs := twoWorkers(t)
	first := Must(theirs.Run(t.Context(), JS("6 * 7")))
	Value(t, theirs, "2")
	Value(t, theirs, "3")
	if req, res, err := mine.CallAt(t.Context(), 3); err != nil || req.Code != "3" || res.Value != "3" {
		t.Errorf("got %q, %q, %v", req.Code, res.Value, err)
	}
	if req, res, err := mine.Call(t.Context(), first.RequestID); err != nil || req.Code != "6 * 7" || res.Record.SHA256 != first.Record.SHA256 {
		t.Errorf("got %q, %+v, %v", req.Code, res.Record, err)
	}
	if _, _, err := mine.Call(t.Context(), "unknown"); !errors.Is(err, sandbox.ErrCallNotFound) {
		t.Error("an unknown ID gave", err)
	}

	reseal := func(m *pb.GetCallResponse, chain record.Chain) {
		req, res := protoconv.DecodeRequest(m.GetRequest(), first.RequestID), protoconv.DecodeResult(m.GetResponse())
		res.Value = "43"
		res.Record = record.Seal(&req, &res, chain)
		m.Response = protoconv.EncodeResult(&res)
	}
	for check, change := range map[record.Check]func(*pb.GetCallResponse){
		record.CheckSection:   func(m *pb.GetCallResponse) { m.GetRequest().GetCode().Source = "6 * 8" },
		record.CheckRequestID: func(m *pb.GetCallResponse) { reseal(m, record.After(first.Record)) },
		record.CheckChain:     func(m *pb.GetCallResponse) { reseal(m, record.NewChain(mine.ID())) },
	} {
		p.onCall = change
		_, _, err := mine.CallAt(t.Context(), 1)
		caught(t, err, check)
	}
}

func TestRejoiningChecksTheMissedLinks(t *testing.T) {
	p, c, _, theirs := twoWorkers(t)
	var records []sandbox.Record
	for range 3 {
		records = append(records, Must(theirs.Run(t.Context(), JS(increment))).Record)
	}
	rejoin := func(checkpoint record.Chain) error {
		_, err := c.OpenSession(t.Context(), client.SessionOptions{Key: "k", Checkpoint: checkpoint})
		return err
	}
	fetched := 0
	p.onRecords = func(page *pb.ListRecordsResponse) { fetched += len(page.GetRecords()) }
	if Must(0, rejoin(record.After(records[1]))); fetched != 1 {
		t.Errorf("from a checkpoint, %d records were fetched", fetched)
	}
	Must(0, Must(c.Session(t.Context(), theirs.ID())).Extends(t.Context(), record.After(records[0])))

	other := record.After(records[2])
	other.SHA256 = records[0].SHA256
	caught(t, rejoin(other), record.CheckChain)
	caught(t, rejoin(record.NewChain("another")), record.CheckChain)

	p.onOpen = func(m *pb.OpenSessionResponse) { m.Head = protoconv.EncodeRecord(records[0]) }
	caught(t, rejoin(record.After(records[1])), record.CheckChain)

	p.onOpen, p.onRecords = nil, func(page *pb.ListRecordsResponse) { page.Records = page.GetRecords()[1:] }
	caught(t, rejoin(record.Chain{}), record.CheckChain)
}

func TestListingSessions(t *testing.T) {
	daemon := Serve(t, server.Config{}).URL
	c := Client(t, daemon, "a")
	for i := range 1002 {
		Must(c.OpenSession(t.Context(), client.SessionOptions{Key: fmt.Sprint(i), User: fmt.Sprint("user", i%501)}))
	}
	for filter, want := range map[client.SessionFilter]int{{}: 1002, {User: "user7"}: 2, {Key: "7"}: 1, {Key: "7", User: "user8"}: 0} {
		if got := Must(c.Sessions(t.Context(), filter)); len(got) != want {
			t.Errorf("%+v gave %d sessions", filter, len(got))
		}
	}
	id := Must(c.Sessions(t.Context(), client.SessionFilter{Key: "7"}))[0].ID
	if _, err := Client(t, daemon, "b").Session(t.Context(), id); !errors.Is(err, sandbox.ErrSessionNotFound) {
		t.Error("another caller got", err)
	}
	if d := Must(c.Describe(t.Context())); !d.Snapshots || d.SleepAfter == 0 || d.MaxStoredBytes == 0 {
		t.Errorf("got %+v", d)
	}
}
