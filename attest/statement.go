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

// A Call is a request and its result. Request.ID must be set, since the receipt covers it: if the request was
// sent without one, copy Result.RequestID.
type Call struct {
	Request sandbox.Request
	Result  sandbox.Result
}

// A statement is what one line of a bundle signs, in the in-toto format. It is a call or a seal, according to
// its PredicateType. A seal repeats the subject of the last call.
type statement struct {
	Type          string     `json:"_type"`
	Subject       [1]subject `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     predicate  `json:"predicate"`
}

// A subject names a call by its request ID and the SHA-256 of its record.
type subject struct {
	Name   string `json:"name"`
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
}

type predicate struct {
	// Index is the number of calls in the bundle up to and including this line.
	Index int `json:"index"`
	// Previous is the hash of the statement on the line before, or empty on the first.
	Previous string `json:"previous"`
	// Request and Response are the API's messages, as JSON. A seal has neither.
	Request  json.RawMessage `json:"request,omitempty"`
	Response json.RawMessage `json:"response,omitempty"`
}

func subjectOf(res *sandbox.Result) (s subject) {
	s.Name = res.RequestID
	s.Digest.SHA256 = res.Record.SHA256
	return s
}

// encodeCall returns a call's statement. It leaves out the session's ID, with which a reader who had the
// caller's token could use the session.
func encodeCall(call *Call, index int, previous string) ([]byte, error) {
	request, requestErr := protojson.Marshal(protoconv.EncodeRequest(&call.Request, ""))
	response, responseErr := protojson.Marshal(protoconv.EncodeResult(&call.Result))
	if err := errors.Join(requestErr, responseErr); err != nil {
		return nil, err
	}
	return json.Marshal(statement{
		Type:          statementType,
		Subject:       [1]subject{subjectOf(&call.Result)},
		PredicateType: callType,
		Predicate:     predicate{Index: index, Previous: previous, Request: request, Response: response},
	})
}

func encodeSeal(last subject, calls int, previous string) []byte {
	// Only raw JSON could fail to marshal, and a seal has none.
	payload, _ := json.Marshal(statement{
		Type:          statementType,
		Subject:       [1]subject{last},
		PredicateType: sealType,
		Predicate:     predicate{Index: calls, Previous: previous},
	})
	return payload
}

func decodeStatement(payload []byte) (s statement, _ error) {
	err := json.Unmarshal(payload, &s)
	known := s.Type == statementType && (s.PredicateType == callType || s.PredicateType == sealType)
	if err != nil || !known {
		return s, errors.New("it is a statement of another kind, or from a newer release")
	}
	return s, nil
}

// call decodes the call in a statement, and checks that the subject names it.
func (s *statement) call() (Call, error) {
	var request pb.RunRequest
	var response pb.RunResponse
	err := errors.Join(
		protojson.Unmarshal(s.Predicate.Request, &request),
		protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(s.Predicate.Response, &response))
	if err != nil {
		return Call{}, fmt.Errorf("it may be from a newer release: %w", err)
	}
	call := Call{
		Request: protoconv.DecodeRequest(&request, s.Subject[0].Name),
		Result:  protoconv.DecodeResult(&response),
	}
	if subjectOf(&call.Result) != s.Subject[0] {
		return Call{}, errors.New("its subject is not its record")
	}
	return call, nil
}
