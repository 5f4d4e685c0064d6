package attest

import (
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	statementType = "https://in-toto.io/Statement/v1"
	callType      = "https://github.com/plimsoll-sandbox/plimsoll/attest/call/v1"
	sealType      = "https://github.com/plimsoll-sandbox/plimsoll/attest/seal/v1"
)

// A Call is a request, with its ID, and its result.
type Call struct {
	Request sandbox.Request
	Result  sandbox.Result
}

// A statement is in-toto's. A seal has the subject of the last call.
type statement struct {
	Type          string     `json:"_type"`
	Subject       [1]subject `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     predicate  `json:"predicate"`
}

type subject struct {
	Name   string `json:"name"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
}

type predicate struct {
	// Index counts the calls of the bundle up to this line, and Previous is the hash of the statement before.
	Index    int             `json:"index"`
	Previous string          `json:"previous"`
	Request  json.RawMessage `json:"request,omitempty"`
	Response json.RawMessage `json:"response,omitempty"`
}

func subjectOf(res *sandbox.Result) (s subject) {
	s.Name, s.Digest.SHA256 = res.RequestID, res.Record.SHA256
	return s
}

// encodeCall leaves out the session's ID, which would let a reader with the caller's token use it.
func encodeCall(call *Call, index int, previous string) ([]byte, error) {
	request, requestErr := protojson.Marshal(protoconv.EncodeRequest(&call.Request, ""))
	response, responseErr := protojson.Marshal(protoconv.EncodeResult(&call.Result))
	if err := errors.Join(requestErr, responseErr); err != nil {
		return nil, err
	}
	return json.Marshal(statement{statementType, [1]subject{subjectOf(&call.Result)}, callType, predicate{index, previous, request, response}})
}

func encodeSeal(last subject, calls int, previous string) []byte {
	payload, _ := json.Marshal(statement{statementType, [1]subject{last}, sealType, predicate{Index: calls, Previous: previous}}) // It has no raw part.
	return payload
}

func decodeStatement(payload []byte) (s statement, _ error) {
	if json.Unmarshal(payload, &s) != nil || s.Type != statementType || s.PredicateType != callType && s.PredicateType != sealType {
		return s, errors.New("it is a statement of another kind, or from a newer release")
	}
	return s, nil
}

func (s *statement) call() (Call, error) {
	var request pb.RunRequest
	var response pb.RunResponse
	err := errors.Join(
		protojson.Unmarshal(s.Predicate.Request, &request),
		protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(s.Predicate.Response, &response))
	if err != nil {
		return Call{}, fmt.Errorf("it may be from a newer release: %w", err)
	}
	call := Call{protoconv.DecodeRequest(&request, s.Subject[0].Name), protoconv.DecodeResult(&response)}
	if subjectOf(&call.Result) != s.Subject[0] {
		return Call{}, errors.New("its subject is not its record")
	}
	return call, nil
}
