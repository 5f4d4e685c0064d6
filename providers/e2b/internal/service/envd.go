package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"connectrpc.com/connect"
)

// The procedures of envd.
const (
	StartProcedure      = "/process.Process/Start"
	SendInputProcedure  = "/process.Process/SendInput"
	SendSignalProcedure = "/process.Process/SendSignal"
)

const envdPort = "49983"

// The messages of envd, as their JSON has them.
type (
	// StartRequest runs a program.
	StartRequest struct {
		Process Command `json:"process"`
		// Stdin is true if it is absent.
		Stdin *bool `json:"stdin,omitempty"`
	}
	// Command is a program with its arguments.
	Command struct {
		Cmd  string   `json:"cmd"`
		Args []string `json:"args,omitempty"`
	}
	// Selector names a process.
	Selector struct {
		PID uint32 `json:"pid,omitempty"`
	}
	// StartResponse has one event, with one field set.
	StartResponse struct {
		Event Event `json:"event"`
	}
	// Event is something that a process did.
	Event struct {
		Start     *Selector `json:"start,omitempty"`
		Data      *Data     `json:"data,omitempty"`
		End       *End      `json:"end,omitempty"`
		Keepalive *Empty    `json:"keepalive,omitempty"`
	}
	// Data is a piece of one of a process's streams.
	Data struct {
		Stdin  []byte `json:"stdin,omitempty"`
		Stdout []byte `json:"stdout,omitempty"`
		Stderr []byte `json:"stderr,omitempty"`
	}
	// End comes last.
	End struct {
		ExitCode int32 `json:"exitCode,omitempty"`
		Exited   bool  `json:"exited,omitempty"`
	}
	// SendInputRequest feeds a process.
	SendInputRequest struct {
		Process Selector `json:"process"`
		Input   Data     `json:"input"`
	}
	// SendSignalRequest takes "SIGNAL_SIGKILL" or "SIGNAL_SIGTERM".
	SendSignalRequest struct {
		Process Selector `json:"process"`
		Signal  string   `json:"signal"`
	}
	// Empty is the answer to both.
	Empty struct{}
)

// Codec carries those messages. Generated ones would claim E2B's names in protobuf's global
// registry, and so clash with any other client of theirs in a program.
type Codec struct{}

// Name implements [connect.Codec].
func (Codec) Name() string { return "json" }

// Marshal implements [connect.Codec].
func (Codec) Marshal(message any) ([]byte, error) { return json.Marshal(message) }

// Unmarshal implements [connect.Codec].
func (Codec) Unmarshal(data []byte, message any) error { return json.Unmarshal(data, message) }

// An Agent is one sandbox's envd. It runs everything as root.
type Agent struct {
	http    *http.Client
	url     string
	headers http.Header
}

// Agent does not connect yet.
func (c *Client) Agent(s *Sandbox) *Agent {
	domain := cmp.Or(s.Domain, c.Domain)
	a := &Agent{http: c.HTTP, url: cmp.Or(c.SandboxURL, fmt.Sprintf("https://%s-%s.%s", envdPort, s.ID, domain)), headers: http.Header{
		"E2b-Sandbox-Id": {s.ID}, "E2b-Sandbox-Port": {envdPort}, "X-Access-Token": {s.AccessToken}, "Authorization": {"Basic cm9vdDo="}, // "root:"
	}}
	if c.SandboxURL == "" && domain == "e2b.app" {
		a.url = "https://sandbox." + domain // One connection then serves every sandbox.
	}
	if s.TrafficToken != "" {
		a.headers.Set("E2b-Traffic-Access-Token", s.TrafficToken)
	}
	return a
}

func prepare[Req, Res any](a *Agent, procedure string, message *Req) (*connect.Client[Req, Res], *connect.Request[Req]) {
	req := connect.NewRequest(message)
	for name, values := range a.headers {
		req.Header()[name] = values
	}
	return connect.NewClient[Req, Res](a.http, a.url+procedure, connect.WithCodec(Codec{}), connect.WithReadMaxBytes(maxAnswer)), req
}

func unary[Req any](ctx context.Context, a *Agent, procedure string, message *Req) error {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	client, req := prepare[Req, Empty](a, procedure, message)
	_, err := client.CallUnary(ctx, req)
	return err
}

// Start runs a command, and hands over its events until it or the stream ends. It asks for a
// keep-alive at each interval, and takes the silence of three for a dropped stream.
func (a *Agent) Start(ctx context.Context, command Command, interval time.Duration, each func(*Event)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(max(3*interval, requestTime), cancel)
	defer silence.Stop()
	client, req := prepare[StartRequest, StartResponse](a, StartProcedure, &StartRequest{Process: command, Stdin: new(true)})
	req.Header().Set("Keepalive-Ping-Interval", strconv.Itoa(int(interval.Seconds())))
	events, err := client.CallServerStream(ctx, req)
	if err != nil {
		return err
	}
	defer events.Close()
	for events.Receive() {
		silence.Stop()
		each(&events.Msg().Event)
		silence.Reset(3 * interval)
	}
	return events.Err()
}

// Send returns once the process has been given the bytes. After an error, it may have been.
func (a *Agent) Send(ctx context.Context, process Selector, data []byte) error {
	return unary(ctx, a, SendInputProcedure, &SendInputRequest{Process: process, Input: Data{Stdin: data}})
}

// Kill fails if the process has ended.
func (a *Agent) Kill(ctx context.Context, process Selector) error {
	return unary(ctx, a, SendSignalProcedure, &SendSignalRequest{Process: process, Signal: "SIGNAL_SIGKILL"})
}
