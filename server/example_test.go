package server_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// Serve a provider from your own program, and call it.
func Example() {
	ctx := context.Background()
	provider, err := wasm.New(ctx, wasm.Config{})
	if err != nil {
		panic(err)
	}
	defer provider.Close()

	const token = "use a long random token"
	handler, err := server.New(server.Config{
		Provider: provider,
		Callers:  server.SingleToken(token),
		OnRun: func(_ context.Context, report *server.Report) {
			fmt.Printf("server: caller %s ran %s: %s\n", report.Caller, report.Kind, report.Outcome)
		},
	})
	if err != nil {
		panic(err)
	}
	defer handler.Close()

	// A real program gives the handler to an http.Server, with TLS if it listens beyond loopback.
	listener := httptest.NewServer(handler)
	defer listener.Close()

	daemon, err := client.New(client.Config{URL: listener.URL, Token: token})
	if err != nil {
		panic(err)
	}
	defer daemon.Close()
	res, err := daemon.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: "6 * 7"})
	if err != nil {
		panic(err)
	}
	fmt.Println("client:", res.Value)
	// Output:
	// server: caller default ran javascript: ok
	// client: 42
}
