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
	// End is a process's last event.
	End struct {
		ExitCode int32 `json:"exitCode,omitempty"`
		Exited   bool  `json:"exited,omitempty"`
	}
	// SendInputRequest writes to a process's standard input.
	SendInputRequest struct {
		Process Selector `json:"process"`
		Input   Data     `json:"input"`
	}
	// SendSignalRequest takes "SIGNAL_SIGKILL" or "SIGNAL_SIGTERM".
	SendSignalRequest struct {
		Process Selector `json:"process"`
		Signal  string   `json:"signal"`
	}
	// Empty is the answer to SendInput and SendSignal, and the content of a keep-alive.
	Empty struct{}
)

// Codec encodes those messages as JSON. Generated messages would take E2B's names in protobuf's global
// registry, and so clash with any other E2B client in the same program.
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

// Agent returns a client for a sandbox's envd. It does not connect yet.
func (c *Client) Agent(s *Sandbox) *Agent {
	domain := cmp.Or(s.Domain, c.Domain)
	a := &Agent{
		http: c.HTTP,
		url:  cmp.Or(c.SandboxURL, fmt.Sprintf("https://%s-%s.%s", envdPort, s.ID, domain)),
		headers: http.Header{
			"E2b-Sandbox-Id":   {s.ID},
			"E2b-Sandbox-Port": {envdPort},
			"X-Access-Token":   {s.AccessToken},
			"Authorization":    {"Basic cm9vdDo="}, // This is "root:", which chooses the user.
		},
	}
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

// Start runs a command, and passes its events to each until the command or the stream ends. It asks for
// a keep-alive at every interval, and treats three intervals of silence as a broken stream.
func (a *Agent) Start(ctx context.Context, command Command, interval time.Duration, each func(*Event)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(max(3*interval, requestTime), cancel)
	defer silence.Stop()
	client, req := prepare[StartRequest, StartResponse](a, StartProcedure, &StartRequest{
		Process: command,
		Stdin:   new(true),
	})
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

// Send writes to a process's standard input. After an error, the process may still have received the
// bytes.
func (a *Agent) Send(ctx context.Context, process Selector, data []byte) error {
	return unary(ctx, a, SendInputProcedure, &SendInputRequest{Process: process, Input: Data{Stdin: data}})
}

// Kill sends SIGKILL. It fails if the process has already ended.
func (a *Agent) Kill(ctx context.Context, process Selector) error {
	return unary(ctx, a, SendSignalProcedure, &SendSignalRequest{Process: process, Signal: "SIGNAL_SIGKILL"})
}
