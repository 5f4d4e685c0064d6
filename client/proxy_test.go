package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"connectrpc.com/connect"

	pb "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1"
	rpc "github.com/plimsoll-sandbox/plimsoll/gen/plimsoll/v1/plimsollv1connect"
	"github.com/plimsoll-sandbox/plimsoll/internal/protoconv"
)

// forward sends a call on to the daemon under a request ID.
type forward func(id string, msg *pb.RunRequest) (*pb.RunResponse, error)

// proxy stands between a client and a real daemon. Each hook may be nil.
type proxy struct {
	rpc.UnimplementedSandboxServiceHandler
	daemon rpc.SandboxServiceClient

	onRun     func(id string, msg *pb.RunRequest, next forward) (*pb.RunResponse, error)
	onEvent   func(*pb.RunStreamResponse) (keep bool)
	onRecords func(*pb.ListRecordsResponse)
	onFork    func(*pb.ForkSessionResponse)
	onCall    func(*pb.GetCallResponse)
	onOpen    func(*pb.OpenSessionResponse)
	// onInterrupt answers in the daemon's place.
	onInterrupt func(ctx context.Context) (*pb.InterruptResponse, error)
}

func (p *proxy) server(t *testing.T, daemonURL string) *httptest.Server {
	t.Helper()
	p.daemon = rpc.NewSandboxServiceClient(http.DefaultClient, daemonURL)
	_, handler := rpc.NewSandboxServiceHandler(p)
	server := httptest.NewUnstartedServer(handler)
	t.Cleanup(server.Close)
	return server
}

func (p *proxy) start(t *testing.T, daemonURL string) string {
	t.Helper()
	server := p.server(t, daemonURL)
	server.Start()
	return server.URL
}

func requestID(ctx context.Context) string {
	info, _ := connect.CallInfoForHandlerContext(ctx)
	return info.RequestHeader().Get(protoconv.HeaderRequestID)
}

func onward(ctx context.Context, id string) context.Context {
	in, _ := connect.CallInfoForHandlerContext(ctx)
	ctx, out := connect.NewClientContext(context.Background()) //nolint:contextcheck // The handler's would carry its call info.
	for _, name := range []string{"Authorization", protoconv.HeaderDetach} {
		out.RequestHeader().Set(name, in.RequestHeader().Get(name))
	}
	out.RequestHeader().Set(protoconv.HeaderRequestID, id)
	return ctx
}

func (p *proxy) Run(ctx context.Context, msg *pb.RunRequest) (*pb.RunResponse, error) {
	next := func(id string, msg *pb.RunRequest) (*pb.RunResponse, error) {
		return p.daemon.Run(onward(ctx, id), msg)
	}
	if p.onRun == nil {
		return next(requestID(ctx), msg)
	}
	return p.onRun(requestID(ctx), msg, next)
}

func (p *proxy) RunStream(ctx context.Context, msg *pb.RunRequest, out *connect.ServerStream[pb.RunStreamResponse]) error {
	in, err := p.daemon.RunStream(onward(ctx, requestID(ctx)), msg)
	if err != nil {
		return err
	}
	defer in.Close()
	for in.Receive() {
		if p.onEvent == nil || p.onEvent(in.Msg()) {
			_ = out.Send(in.Msg())
		}
	}
	return in.Err()
}

// relay forwards a call, and lets change, if it is set, edit the answer.
func relay[Request, Response any](
	ctx context.Context, method func(context.Context, *Request) (*Response, error), msg *Request, change func(*Response),
) (*Response, error) {
	res, err := method(onward(ctx, requestID(ctx)), msg)
	if err == nil && change != nil {
		change(res)
	}
	return res, err
}

func (p *proxy) OpenSession(ctx context.Context, msg *pb.OpenSessionRequest) (*pb.OpenSessionResponse, error) {
	return relay(ctx, p.daemon.OpenSession, msg, p.onOpen)
}

func (p *proxy) ListRecords(ctx context.Context, msg *pb.ListRecordsRequest) (*pb.ListRecordsResponse, error) {
	return relay(ctx, p.daemon.ListRecords, msg, p.onRecords)
}

func (p *proxy) ForkSession(ctx context.Context, msg *pb.ForkSessionRequest) (*pb.ForkSessionResponse, error) {
	return relay(ctx, p.daemon.ForkSession, msg, p.onFork)
}

func (p *proxy) GetCall(ctx context.Context, msg *pb.GetCallRequest) (*pb.GetCallResponse, error) {
	return relay(ctx, p.daemon.GetCall, msg, p.onCall)
}

func (p *proxy) Interrupt(ctx context.Context, msg *pb.InterruptRequest) (*pb.InterruptResponse, error) {
	if p.onInterrupt != nil {
		return p.onInterrupt(ctx)
	}
	return relay(ctx, p.daemon.Interrupt, msg, nil)
}

func (p *proxy) GetSession(ctx context.Context, msg *pb.GetSessionRequest) (*pb.GetSessionResponse, error) {
	return relay(ctx, p.daemon.GetSession, msg, nil)
}
