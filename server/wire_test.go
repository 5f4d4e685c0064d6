package server_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"google.golang.org/protobuf/proto"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

const cell = `"code": {"language": "LANGUAGE_JAVASCRIPT", "source": "6 * 7"}`

type reply struct {
	RequestID, SessionID, Message string
	Result                        struct{ Value string }
	Details                       []struct{ Type, Value string }
}

func (r reply) refusal() *pb.NotDispatched {
	var detail pb.NotDispatched
	if len(r.Details) == 1 && r.Details[0].Type == "plimsoll.v1.NotDispatched" {
		Must(0, proto.Unmarshal(Must(base64.RawStdEncoding.DecodeString(r.Details[0].Value)), &detail))
	}
	return &detail
}

func post(t *testing.T, url string, body io.Reader, headers ...string) (r reply) {
	t.Helper()
	req := Must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, body))
	headers = append([]string{"Content-Type", "application/json", "Authorization", "bearer token-a", protoconv.HeaderRequestID, "mine"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := http.DefaultClient.Do(req)
	defer Must(res, err).Body.Close()
	Must(0, json.NewDecoder(res.Body).Decode(&r))
	return r
}

func zipped(text string) io.Reader {
	var out bytes.Buffer
	zipper := Must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	Must(io.WriteString(zipper, text))
	Must(0, zipper.Close())
	return &out
}

func TestARequestIsUnderstoodWholeOrRefused(t *testing.T) {
	url := Serve(t, server.Config{}).URL + rpc.SandboxServiceRunProcedure
	good := `{"protocol": 1, "minimumIsolation": "ISOLATION_PROCESS", ` + cell + `}`
	for _, contentType := range []string{"application/json", "application/json; charset=utf-8"} {
		if got := post(t, url, strings.NewReader(good), "Content-Type", contentType); got.Result.Value != "42" || got.RequestID != "mine" {
			t.Fatalf("the control gave %+v", got)
		}
		for _, c := range [][3]string{
			{`{"protocol": 1, "minimumIsolaton": "ISOLATION_VM", ` + cell + `}`, "request", "minimumIsolaton"},
			{`{"protocol": 1, "minimumIsolation": "ISOLATION_KERNAL", ` + cell + `}`, "request", "ISOLATION_KERNAL"},
			{`{"protocol": 1, "minimumIsolation": 9, ` + cell + `}`, "request", "unknown value 9"},
			{`{"protocol": 1, "minimumIsolation": 4, "minimumIsolation": 0, ` + cell + `}`, "request", "duplicate"},
			{`{"protocol": 1, "code": {"source": "1", "language": 1, "network": false}}`, "request", "network"},
			{`{"protocol": 1}`, "request", "no code"},
			{`{"protocol": 1, "writeFiles": {}, "files": [{"path": "a"}]}`, "request", "needs a session"},
			{"{\"\xff", "request", "not understood"},
			{``, "request", "not understood"},
			{`{"protocol": 2, ` + cell + `}`, "protocol", "protocol 2"},
			{`{` + cell + `}`, "protocol", `"protocol": 1`},
		} {
			got := post(t, url, strings.NewReader(c[0]), "Content-Type", contentType)
			if detail := got.refusal(); detail.GetReason() != c[1] || detail.GetRequestId() != "mine" || !strings.Contains(got.Message, c[2]) {
				t.Errorf("%s gave %+v", c[0], got)
			}
		}
	}
	if got := post(t, url, strings.NewReader(good), protoconv.HeaderRequestID, ""); got.RequestID == "" {
		t.Error("the daemon made up no ID")
	}
	if got := post(t, url, strings.NewReader(good), protoconv.HeaderRequestID, "a b"); got.refusal().GetReason() != "request" {
		t.Errorf("a bad ID gave %+v", got)
	}
}

func TestBodiesAreBounded(t *testing.T) {
	url := Serve(t, server.Config{}).URL + rpc.SandboxServiceRunProcedure
	padded := func(n int) string { return `{"protocol": 1, ` + strings.Repeat(" ", n) + cell + `}` }
	if got := post(t, url, zipped(padded(1<<20)), "Content-Encoding", "gzip"); got.Result.Value != "42" {
		t.Fatalf("the control gave %+v", got)
	}
	if got := post(t, url, zipped(padded(60<<20)), "Content-Encoding", "gzip"); got.refusal().GetReason() != "request" || !strings.Contains(got.Message, "32 MiB") {
		t.Errorf("a compression bomb gave %+v", got)
	}
}

func TestNoBodyIsReadOfAStrangerOrOfAnOversizedRequest(t *testing.T) {
	address := Serve(t, server.Config{}).Listener.Addr().String()
	for _, c := range [][3]string{{"wrong", "1000000", "401"}, {"token-a", "1000000000", "400"}} {
		conn := Must(new(net.Dialer).DialContext(t.Context(), "tcp", address))
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nAuthorization: Bearer %s\r\nContent-Length: %s\r\n\r\n",
			rpc.SandboxServiceRunProcedure, c[0], c[1])
		status := make([]byte, len("HTTP/1.1 200"))
		if Must(io.ReadFull(conn, status)); !strings.HasSuffix(string(status), c[2]) {
			t.Errorf("%v gave %s", c, status)
		}
		_ = conn.Close()
	}
}

func TestAnotherCallersSessionDoesNotExist(t *testing.T) {
	base := Serve(t, server.Config{}).URL + "/" + rpc.SandboxServiceName + "/"
	id := post(t, base+"OpenSession", strings.NewReader(`{"protocol": 1, "key": "k"}`)).SessionID
	for _, c := range [][2]string{
		{"Run", ", " + cell}, {"Interrupt", ""}, {"ListRecords", ""}, {"ListFiles", ""}, {"ReadFile", `, "path": "a"`}, {"CloseSession", ""},
	} {
		body := `{"protocol": 1, "sessionId": "` + id + `"` + c[1] + `}`
		if got := post(t, base+c[0], strings.NewReader(body), "Authorization", "Bearer token-b"); got.refusal().GetCause() != "session_not_found" {
			t.Errorf("%s by another gave %+v", c[0], got)
		}
		if got := post(t, base+c[0], strings.NewReader(body)); got.refusal().GetCause() == "session_not_found" {
			t.Errorf("%s by the owner gave %+v", c[0], got)
		}
	}
}

func http2Client(t *testing.T) *http.Client {
	t.Helper()
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func TestEveryProtocol(t *testing.T) {
	url := Serve(t, server.Config{}).URL
	for name, options := range map[string][]connect.ClientOption{
		"connect": nil, "json": {connect.WithProtoJSON()}, "connect gzip": {connect.WithSendGzip()},
		"grpc": {connect.WithGRPC()}, "grpc gzip": {connect.WithGRPC(), connect.WithSendGzip()}, "grpc-web": {connect.WithGRPCWeb()},
	} {
		t.Run(name, func(t *testing.T) {
			stock := rpc.NewSandboxServiceClient(http2Client(t), url, options...)
			as := func(token string) context.Context {
				ctx, info := connect.NewClientContext(t.Context())
				info.RequestHeader().Set("Authorization", "Bearer "+token)
				info.RequestHeader().Set(protoconv.HeaderRequestID, "mine")
				return ctx
			}
			msg := protoconv.EncodeRequest(new(JS("console.log(1); 6 * 7")), "")
			if got := Must(stock.Run(as("token-a"), msg)).GetResult().GetValue(); got != "42" {
				t.Error("Run gave", got)
			}
			var events []string
			for stream := Must(stock.RunStream(as("token-a"), msg)); stream.Receive(); {
				events = append(events, string(stream.Msg().GetChunk().GetData())+stream.Msg().GetResponse().GetResult().GetValue())
			}
			if fmt.Sprint(events) != "[1\n 42]" {
				t.Error("RunStream gave", events)
			}
			_, err := stock.Run(as("wrong"), msg)
			if refusal := protoconv.DecodeRefusal(err, "mine"); refusal == nil || refusal.Reason != sandbox.ReasonPermission || connect.CodeOf(err) != connect.CodeUnauthenticated {
				t.Error("a wrong token gave", err)
			}
		})
	}
}

func TestHealthAndReflectionNeedNoToken(t *testing.T) {
	url := Serve(t, server.Config{}).URL
	ready, err := http.DefaultClient.Do(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/readyz", nil)))
	if Must(ready, err).Body.Close(); ready.StatusCode != http.StatusOK {
		t.Error("/readyz gave", ready.Status)
	}
	health, err := http.DefaultClient.Post(url+"/"+grpchealth.HealthV1ServiceName+"/Check", "application/json", strings.NewReader("{}")) //nolint:noctx // A test on loopback.
	defer Must(health, err).Body.Close()
	if body := string(Must(io.ReadAll(health.Body))); !strings.Contains(body, "SERVING") {
		t.Error("the health check gave", body)
	}
	stream := grpcreflect.NewClient(http2Client(t), url, connect.WithGRPC()).NewStream(t.Context())
	defer stream.Close()
	if files := Must(stream.FileContainingSymbol(rpc.SandboxServiceName)); len(files) == 0 {
		t.Error("reflection gave no file")
	}
}
