package record_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/record"
)

const vectorsPath = "testdata/vectors.json"

var update = flag.Bool("update", false, "rewrite "+vectorsPath)

type vectors struct {
	Answers []answerVector `json:"answers"`
	Chains  []chainVector  `json:"chains"`
}

type answerVector struct {
	Name      string          `json:"name"`
	Check     record.Check    `json:"check,omitempty"`
	RequestID string          `json:"requestId"`
	Request   json.RawMessage `json:"request"`
	Response  json.RawMessage `json:"response"`
}

type chainVector struct {
	Name      string            `json:"name"`
	Check     record.Check      `json:"check,omitempty"`
	SessionID string            `json:"sessionId"`
	Records   []json.RawMessage `json:"records"`
}

// The file is the format: if this fails, stored records and other verifiers break.
func TestVectorsAreCurrent(t *testing.T) {
	want, err := json.MarshalIndent(vectors{answerCases(), chainCases()}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(vectorsPath, append(want, '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(vectorsPath); err != nil || !bytes.Equal(bytes.TrimSpace(got), want) {
		t.Fatalf("%s is not what the code makes (%v): if you added cases, run go test -update", vectorsPath, err)
	}
}

func TestVectors(t *testing.T) {
	content, err := os.ReadFile(vectorsPath)
	if err != nil {
		t.Fatal(err)
	}
	var all vectors
	if err := json.Unmarshal(content, &all); err != nil || len(all.Answers) == 0 || len(all.Chains) == 0 {
		t.Fatal("no vectors:", err)
	}
	for _, v := range all.Answers {
		t.Run(v.Name, func(t *testing.T) {
			sent := decode(t, v.Request, &pb.RunRequest{})
			req, res := protoconv.DecodeRequest(sent, v.RequestID), protoconv.DecodeResult(decode(t, v.Response, &pb.RunResponse{}))
			expect(t, record.Verify(&req, &res, sent.GetSessionId()), v.Check)
		})
	}
	for _, v := range all.Chains {
		t.Run(v.Name, func(t *testing.T) {
			var err error
			chain := record.NewChain(v.SessionID)
			for i := 0; err == nil && i < len(v.Records); i++ {
				err = chain.Append(protoconv.DecodeRecord(decode(t, v.Records[i], &pb.Record{})))
			}
			expect(t, err, v.Check)
		})
	}
}

func decode[M proto.Message](t *testing.T, raw json.RawMessage, msg M) M {
	t.Helper()
	if err := protojson.Unmarshal(raw, msg); err != nil {
		t.Fatal(err)
	}
	return msg
}

func expect(t *testing.T, err error, want record.Check) {
	t.Helper()
	var got record.Check
	if failure, ok := errors.AsType[*record.Error](err); ok {
		got = failure.Check
	}
	if got != want || (err == nil) != (want == "") {
		t.Errorf("got %v, want the check %q", err, want)
	}
}
