package record_test

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

type exchange struct {
	req     sandbox.Request
	res     sandbox.Result
	session string
	chain   record.Chain
}

func output(text string) sandbox.Output {
	return sandbox.Output{Head: []byte(text), TotalBytes: int64(len(text)), SHA256: record.Hash([]byte(text))}
}

func plain() *exchange {
	return &exchange{
		req: sandbox.Request{ID: "r-1", MinimumIsolation: sandbox.IsolationContainer, Language: sandbox.LanguageJavaScript, Code: "console.log(1); 6 * 7"},
		res: sandbox.Result{
			RequestID: "r-1", Provider: "example", Isolation: sandbox.IsolationKernel,
			Evidence: sandbox.Evidence{Digest: "sha256:" + record.Hash([]byte("image")), Facts: []string{"one fact", "another"}},
			Outcome:  sandbox.OutcomeOK, Value: "42", Stdout: output("1\n"), Stderr: output(""),
			Started: time.UnixMicro(1_800_000_000_000_001), Duration: 250 * time.Microsecond,
			State: sandbox.State{FreshInterpreter: true},
		},
	}
}

func inSession(e *exchange) { e.session, e.chain = "s-1", record.NewChain("s-1") }

func withFiles(e *exchange) {
	e.req.Files = []sandbox.File{{Path: "ventes été.csv", Content: []byte{0xef, 0xbb, 0xbf, 0, 0xff}}, {Path: "a/empty"}}
}

func withDisplay(e *exchange) {
	e.res.Displays = []sandbox.Display{{MIMEType: "image/png", Data: []byte("\x89PNG")}}
}

func withTable(e *exchange) {
	withDisplay(e)
	e.res.Displays = append(e.res.Displays, sandbox.Display{MIMEType: "text/html", Data: []byte("<table>"), Text: "é\n1"})
}

func withRestart(e *exchange) { e.req.Restart = true }

func withChangedFiles(e *exchange) {
	inSession(e)
	e.res.Files = []sandbox.FileChange{{Path: "old.csv", Removed: true}, {Path: "été/report.xlsx", Size: 1 << 33, SHA256: record.Hash([]byte("report"))}}
	e.res.FilesTotal = 3
}

func asUpload(e *exchange) {
	inSession(e)
	e.req.Code, e.req.Language, e.req.FilesOnly = "", 0, true
	e.req.Upload = &sandbox.Upload{Path: "/mnt/data/export.csv", Size: 60_000_000, SHA256: record.Hash([]byte("export"))}
}

func asRemoval(e *exchange) {
	inSession(e)
	e.req.Code, e.req.Language, e.req.FilesOnly, e.req.Remove = "", 0, true, []string{"a", "b/c"}
}

func asProject(e *exchange) {
	e.req.Code, e.req.Language = "", 0
	e.req.Project = &sandbox.Project{Steps: []string{"make", "make test"}, Artifacts: []string{"out", "log"}}
	e.res.Steps = []sandbox.Step{{}, {ExitCode: 2}}
	e.res.Artifacts = []sandbox.Artifact{{Path: "out", Content: []byte{0xff}}, {Path: "log", Problem: "no such file"}}
}

func asTrial(e *exchange) {
	e.req.Code, e.req.Language = "", 0
	e.req.Trial = &sandbox.Trial{
		Simulator: "plant", Language: sandbox.LanguagePython, Controller: "def control(o): return 0", AnswerTimeout: time.Second,
		// These names sort one way in UTF-8, another in UTF-16, and a third as an object's keys.
		Scenarios: []sandbox.Scenario{{"😀": 0.1, "\uFFFD": math.Copysign(0, -1), "9": 5e-324, "10": -2}, {}},
	}
	e.res.Trial = &sandbox.TrialResult{
		Simulator: sandbox.Simulator{
			Name: "plant", SHA256: record.Hash([]byte("module")), Parameters: []string{"p"},
			State: []string{"x", "v"}, Observation: []string{"x"}, Action: []string{"f"}, Tick: time.Millisecond,
		},
		Episodes: []sandbox.Episode{{Ending: sandbox.EndingFaulted, Ticks: 3, Score: -1.5, Fingerprint: record.Hash(nil), Problem: "it threw"}},
	}
}

func deterministic(e *exchange) {
	e.req.Deterministic = &sandbox.Deterministic{Seed: math.MaxUint64, ClockMillis: 1_800_000_000_000}
}

func withCalls(e *exchange) {
	e.req.Grants = []string{"crm", "billing"}
	e.res.CallsTotal = 3
	e.res.Calls = []sandbox.BrokeredCall{
		{Grant: "crm", Method: "POST", Path: "/notes/é?a=1", Status: 201, Sent: true, Changes: true, RequestSHA256: record.Hash([]byte("a")), ResponseSHA256: record.Hash(nil)},
		{Method: "GET", Path: "/admin", Problem: "no such route", RequestSHA256: record.Hash([]byte("b"))},
	}
}

func paused(e *exchange) {
	inSession(e)
	e.req.Pausable = &sandbox.Pausable{Tools: []string{"lookup", "refund"}}
	e.res.Outcome, e.res.Value = sandbox.OutcomePaused, ""
	e.res.Pending = []sandbox.PendingCall{
		{ID: "1", Tool: "lookup", Input: `{"name":"é"}`},
		{ID: "2", Approval: &sandbox.Approval{Grant: "crm", Method: "POST", Path: "/refunds?a=1", Headers: []string{"if-match: 7"}, Body: []byte("12\xff")}},
	}
}

func asResume(e *exchange) {
	inSession(e)
	e.req.Code, e.req.Language = "", 0
	e.req.Resume = &sandbox.Resume{
		Sequence: 1<<53 + 1,
		Answers:  []sandbox.Answer{{ID: "1", Output: "[1]"}, {ID: "2", Error: "it failed"}, {ID: "3", Approved: true}, {ID: "4", Denied: true}},
	}
}

func asRewind(e *exchange) {
	inSession(e)
	e.req.Code, e.req.Language = "", 0
	e.req.Rewind = &sandbox.Rewind{ToSequence: 1<<53 + 1, AllowFilesOnly: true}
	e.res.LastingTotal = 3
	e.res.Lasting = []sandbox.LastingCall{
		{Sequence: 1, API: &sandbox.BrokeredCall{Grant: "crm", Method: "POST", Path: "/refunds", Status: 201, Sent: true, Changes: true}},
		{Sequence: 2, Tool: "refund", Input: `{"id":"é"}`, Answered: true},
	}
}

// resum is the whole digest as docs/records.md gives it, written a second time.
func resum(rec *sandbox.Record) {
	texts := []string{"plimsoll/v1/record", strconv.Itoa(len(rec.Sections))}
	for _, s := range rec.Sections {
		texts = append(texts, s.Name, s.SHA256)
	}
	var encoded []byte
	for _, text := range texts {
		encoded = append(binary.BigEndian.AppendUint64(encoded, uint64(len(text))), text...)
	}
	rec.SHA256 = record.Hash(encoded)
}

func addSection(name string) func(*exchange) {
	return func(e *exchange) {
		rec := &e.res.Record
		rec.Sections = append(rec.Sections, sandbox.Section{Name: name, SHA256: record.Hash(nil)})
		slices.SortFunc(rec.Sections, func(a, b sandbox.Section) int { return strings.Compare(a.Name, b.Name) })
		resum(rec)
	}
}

func encode(msg proto.Message) json.RawMessage {
	raw, err := protojson.Marshal(msg)
	if err != nil {
		panic(err)
	}
	return raw
}

func answerCases() (all []answerVector) {
	// before shapes the call that is sealed, and after changes it on its way.
	add := func(name string, check record.Check, before, after func(*exchange)) {
		e := plain()
		if before != nil {
			before(e)
		}
		e.res.Record = record.Seal(&e.req, &e.res, e.chain)
		if after != nil {
			after(e)
		}
		all = append(all, answerVector{name, check, e.req.ID, encode(protoconv.EncodeRequest(&e.req, e.session)), encode(protoconv.EncodeResult(&e.res))})
	}
	add("a fresh run", "", nil, nil)
	add("a session's first call", "", inSession, nil)
	add("a sequence past 2^53", "", func(e *exchange) {
		inSession(e)
		e.chain.Sequence, e.chain.SHA256 = 1<<53, record.Hash(nil)
	}, nil)
	add("files and a timeout", "", func(e *exchange) { withFiles(e); e.req.Timeout = 5 * time.Second }, nil)
	add("only files", "", func(e *exchange) {
		inSession(e)
		withFiles(e)
		e.req.FilesOnly, e.req.Code, e.req.Language = true, "", 0
	}, nil)
	add("a project", "", asProject, nil)
	add("changed files", "", withChangedFiles, nil)
	add("an upload", "", asUpload, nil)
	add("a removal", "", asRemoval, nil)
	add("a trial", "", asTrial, nil)
	add("a deterministic cell", "", deterministic, nil)
	add("brokered calls", "", withCalls, nil)
	add("a pause", "", paused, nil)
	add("a cell that could pause, with no tools", "", func(e *exchange) { e.req.Pausable = &sandbox.Pausable{} }, nil)
	add("a resume", "", asResume, nil)
	add("a cancelled pause", "", func(e *exchange) { asResume(e); e.req.Resume = &sandbox.Resume{Cancel: true} }, nil)
	add("a rewind", "", asRewind, nil)
	add("a rewind to the start", "", func(e *exchange) { inSession(e); e.req.Code, e.req.Language, e.req.Rewind = "", 0, &sandbox.Rewind{} }, nil)
	add("a display", "", withDisplay, nil)
	add("a display with text", "", withTable, nil)
	add("a restart", "", withRestart, nil)
	add("an error with a negative exit code and odd text", "", func(e *exchange) {
		e.req.Code = "\uFEFF'😀 e\u0301 \x00'"
		e.res.Outcome, e.res.ExitCode, e.res.Value = sandbox.OutcomeError, -1, ""
		e.res.Error = &sandbox.GuestError{Name: "Error", Message: "\uFEFFbegins with a mark \uFFFD", Stack: "at cell-1:1\n"}
	}, nil)
	add("cut output that was streamed in part", "", func(e *exchange) {
		e.res.Stdout = sandbox.Output{Head: []byte("h\xc3"), Tail: []byte("\xa9t"), TotalBytes: 1 << 33, SHA256: record.Hash([]byte("whole"))}
		e.res.Streamed = &sandbox.Streamed{StdoutSHA256: record.Hash([]byte("part")), StderrSHA256: record.Hash(nil)}
	}, nil)
	add("a section from a newer daemon", "", nil, addSection("result.future"))

	add("no record", record.CheckRecord, nil, func(e *exchange) { e.res.Record = sandbox.Record{} })
	add("a changed record digest", record.CheckRecord, nil, func(e *exchange) { e.res.Record.SHA256 = record.Hash(nil) })
	add("a changed section digest", record.CheckRecord, nil, func(e *exchange) { e.res.Record.Sections[0].SHA256 = record.Hash(nil) })
	add("sections out of order", record.CheckRecord, nil, func(e *exchange) { slices.Reverse(e.res.Record.Sections); resum(&e.res.Record) })
	add("a section twice", record.CheckRecord, nil, addSection("state"))
	add("another request's answer", record.CheckRequestID, nil, func(e *exchange) { e.req.ID = "r-2" })

	for _, c := range []struct {
		name          string
		before, after func(*exchange)
	}{
		{"a relabelled answer", nil, func(e *exchange) { e.req.ID, e.res.RequestID = "r-2", "r-2" }},
		{"changed code", nil, func(e *exchange) { e.req.Code += " " }},
		{"a changed language", nil, func(e *exchange) { e.req.Language = sandbox.LanguagePython }},
		{"a changed floor", nil, func(e *exchange) { e.req.MinimumIsolation = sandbox.IsolationKernel }},
		{"a changed timeout", nil, func(e *exchange) { e.req.Timeout = time.Second }},
		{"a changed file", withFiles, func(e *exchange) { e.req.Files[0].Content[0]++ }},
		{"a renamed file", withFiles, func(e *exchange) { e.req.Files[1].Path = "b" }},
		{"files that were dropped on the way", nil, withFiles},
		{"files that were added on the way", withFiles, func(e *exchange) { e.req.Files = nil }},
		{"an unknown part of the request", nil, addSection("request.future")},
		{"a changed hash in the list of files", withChangedFiles, func(e *exchange) { e.res.Files[1].SHA256 = record.Hash(nil) }},
		{"a dropped list of files", withChangedFiles, func(e *exchange) { e.res.Files, e.res.FilesTotal = nil, 0 }},
		{"another upload", asUpload, func(e *exchange) { e.req.Upload.SHA256 = record.Hash(nil) }},
		{"another file removed", asRemoval, func(e *exchange) { e.req.Remove[0] = "c" }},
		{"a changed step", asProject, func(e *exchange) { e.req.Project.Steps[1] = "true" }},
		{"a changed step's exit code", asProject, func(e *exchange) { e.res.Steps[1].ExitCode = 0 }},
		{"a changed artifact", asProject, func(e *exchange) { e.res.Artifacts[0].Content[0]++ }},
		{"a changed scenario", asTrial, func(e *exchange) { e.req.Trial.Scenarios[0]["10"] = 2 }},
		{"a changed score", asTrial, func(e *exchange) { e.res.Trial.Episodes[0].Score = 1.5 }},
		{"a changed seed", deterministic, func(e *exchange) { e.req.Deterministic.Seed-- }},
		{"a seed that was dropped on the way", nil, deterministic},
		{"a changed grant", withCalls, func(e *exchange) { e.req.Grants[1] = "admin" }},
		{"a hidden brokered call", withCalls, func(e *exchange) { e.res.Calls = e.res.Calls[1:] }},
		{"a brokered call passed off as unsent", withCalls, func(e *exchange) { e.res.Calls[0].Sent = false }},
		{"an added count of brokered calls", nil, func(e *exchange) { e.res.CallsTotal = 1 }},
		{"a tool added on the way", paused, func(e *exchange) { e.req.Pausable.Tools = e.req.Pausable.Tools[:1] }},
		{"another pending tool", paused, func(e *exchange) { e.res.Pending[0].Tool = "refund" }},
		{"a changed pending input", paused, func(e *exchange) { e.res.Pending[0].Input = "{}" }},
		{"a changed pending ID", paused, func(e *exchange) { e.res.Pending[0].ID = "3" }},
		{"a hidden pending call", paused, func(e *exchange) { e.res.Pending = e.res.Pending[:1] }},
		{"no pending calls", paused, func(e *exchange) { e.res.Pending = nil }},
		{"a changed path to approve", paused, func(e *exchange) { e.res.Pending[1].Approval.Path = "/refunds" }},
		{"a changed body to approve", paused, func(e *exchange) { e.res.Pending[1].Approval.Body[0]++ }},
		{"a hidden header to approve", paused, func(e *exchange) { e.res.Pending[1].Approval.Headers = nil }},
		{"a rewind to another record", asRewind, func(e *exchange) { e.req.Rewind.ToSequence-- }},
		{"a rewind that was allowed to lose the variables", asRewind, func(e *exchange) { e.req.Rewind.AllowFilesOnly = false }},
		{"a hidden lasting call", asRewind, func(e *exchange) { e.res.Lasting = e.res.Lasting[1:] }},
		{"all lasting calls hidden", asRewind, func(e *exchange) { e.res.Lasting, e.res.LastingTotal = nil, 0 }},
		{"a changed lasting API call", asRewind, func(e *exchange) { e.res.Lasting[0].API.Path = "/" }},
		{"a changed answer", asResume, func(e *exchange) { e.req.Resume.Answers[0].Output = "[2]" }},
		{"a changed tool's error", asResume, func(e *exchange) { e.req.Resume.Answers[1].Error = "no" }},
		{"a denial turned into an approval", asResume, func(e *exchange) { e.req.Resume.Answers[2] = sandbox.Answer{ID: "3", Denied: true} }},
		{"a resume of another pause", asResume, func(e *exchange) { e.req.Resume.Sequence-- }},
		{"a changed value", nil, func(e *exchange) { e.res.Value = "43" }},
		{"a changed outcome", nil, func(e *exchange) { e.res.Outcome = sandbox.OutcomeError }},
		{"a changed exit code", nil, func(e *exchange) { e.res.ExitCode = 1 }},
		{"an added error", nil, func(e *exchange) { e.res.Error = &sandbox.GuestError{Name: "Error"} }},
		{"changed output", nil, func(e *exchange) { e.res.Stdout = output("2\n") }},
		{"swapped streams", nil, func(e *exchange) { e.res.Stdout, e.res.Stderr = e.res.Stderr, e.res.Stdout }},
		{"a removed display", withDisplay, func(e *exchange) { e.res.Displays = nil }},
		{"a display's text dropped", withTable, func(e *exchange) { e.res.Displays[1].Text = "" }},
		{"a restart that was dropped on the way", nil, withRestart},
		{"an added display", nil, withDisplay},
		{"a raised tier", nil, func(e *exchange) { e.res.Isolation = sandbox.IsolationVM }},
		{"a changed provider", nil, func(e *exchange) { e.res.Provider = "other" }},
		{"a changed image", nil, func(e *exchange) { e.res.Evidence.Digest = "sha256:" + record.Hash(nil) }},
		{"a moved boundary between facts", nil, func(e *exchange) { e.res.Evidence.Facts = []string{"one fac", "tanother"} }},
		{"a changed state flag", nil, func(e *exchange) { e.res.State.StateKept = true }},
		{"a changed duration", nil, func(e *exchange) { e.res.Duration *= 2 }},
		{"a changed sequence", inSession, func(e *exchange) { e.res.Record.Sequence++ }},
		{"a missing section", nil, func(e *exchange) { e.res.Record.Sections = e.res.Record.Sections[1:]; resum(&e.res.Record) }},
	} {
		add(c.name, record.CheckSection, c.before, c.after)
	}

	add("whole output with another hash", record.CheckOutput, func(e *exchange) { e.res.Stdout.SHA256 = record.Hash(nil) }, nil)
	add("more output than its total", record.CheckOutput, func(e *exchange) { e.res.Stdout.TotalBytes = 1 }, nil)
	add("a tier below the floor", record.CheckIsolation, func(e *exchange) { e.res.Isolation = sandbox.IsolationProcess }, nil)
	add("no tier at all", record.CheckIsolation, func(e *exchange) { e.req.MinimumIsolation, e.res.Isolation = 0, 0 }, nil)
	add("another session's answer", record.CheckChain, inSession, func(e *exchange) { e.session = "s-2" })
	add("a fresh run in place of a session's", record.CheckChain, nil, inSession)
	add("a session's run in place of a fresh one", record.CheckChain, inSession, func(e *exchange) { e.session = "" })
	return all
}

func chainCases() (all []chainVector) {
	seal := func(chain record.Chain, value string) sandbox.Record {
		e := plain()
		e.res.Value = value
		return record.Seal(&e.req, &e.res, chain)
	}
	add := func(name string, check record.Check, records ...sandbox.Record) {
		all = append(all, chainVector{name, check, "s-1", protoconv.Map(records, func(r sandbox.Record) json.RawMessage {
			return encode(protoconv.EncodeRecord(r))
		})})
	}
	one := seal(record.NewChain("s-1"), "1")
	two := seal(record.After(one), "2")
	three := seal(record.After(two), "3")
	renumbered, damaged := three, two
	renumbered.Sequence, renumbered.PreviousSHA256 = 2, one.SHA256
	damaged.SHA256 = one.SHA256

	forked := seal(record.Chain{SessionSHA256: one.SessionSHA256, Origin: sandbox.Origin{SessionSHA256: record.Hash([]byte("s-0")), Sequence: 7, SHA256: two.SHA256}}, "1")
	moved, disowned := forked, forked
	moved.Origin.Sequence, disowned.Origin = 6, sandbox.Origin{}

	add("a fork", "", forked, seal(record.After(forked), "2"))
	add("a fork with a changed origin", record.CheckSection, moved)
	add("a fork without its origin", record.CheckSection, disowned)
	add("three links", "", one, two, three)
	add("a missing link", record.CheckChain, one, three)
	add("a missing first link", record.CheckChain, two, three)
	add("a repeated link", record.CheckChain, one, two, two)
	add("reordered links", record.CheckChain, one, three, two)
	add("a replaced link", record.CheckChain, one, seal(record.After(one), "other"), three)
	add("another session's link", record.CheckChain, seal(record.NewChain("s-2"), "1"))
	add("a renumbered link", record.CheckSection, one, renumbered)
	add("a damaged link", record.CheckRecord, one, damaged)
	return all
}
