package client_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http/httptest"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
	"github.com/plimsoll-sandbox/plimsoll/server"
)

// Run one cell on a daemon. The client checks the receipt before it returns the result.
func Example() {
	url, token, stop := startExampleDaemon()
	defer stop()

	ctx := context.Background()
	daemon, err := client.New(client.Config{URL: url, Token: token})
	if err != nil {
		panic(err)
	}
	defer daemon.Close()

	res, err := daemon.Sandbox.RunJavaScript(ctx, sandbox.Request{Code: "6 * 7", MinimumIsolation: sandbox.IsolationProcess})
	if err != nil {
		panic(err)
	}
	fmt.Println(res.Value, "at tier", res.Isolation)
	// Output: 42 at tier process
}

// Keep variables from one call to the next. Give each conversation a key of its own.
func ExampleClient_OpenSession() {
	url, token, stop := startExampleDaemon()
	defer stop()

	ctx := context.Background()
	daemon, err := client.New(client.Config{URL: url, Token: token})
	if err != nil {
		panic(err)
	}
	defer daemon.Close()

	session, err := daemon.OpenSession(ctx, client.SessionOptions{Key: "chat-1"})
	if err != nil {
		panic(err)
	}
	for _, code := range []string{"const n = 6; n", "n * 7"} {
		res, err := session.RunJavaScript(ctx, sandbox.Request{Code: code})
		if err != nil {
			panic(err)
		}
		fmt.Printf("record %d: %s\n", res.Record.Sequence, res.Value)
	}
	// Output:
	// record 1: 6
	// record 2: 42
}

// startExampleDaemon stands in for a plimsolld that is already running, and for the token that
// "plimsoll callers create" prints.
func startExampleDaemon() (url, token string, stop func()) {
	provider, err := wasm.New(context.Background(), wasm.Config{})
	if err != nil {
		panic(err)
	}
	token = rand.Text()
	handler, err := server.New(server.Config{Provider: provider, Callers: server.SingleToken(token)})
	if err != nil {
		panic(err)
	}
	listener := httptest.NewServer(handler)
	return listener.URL, token, func() {
		listener.Close()
		_ = handler.Close()
		_ = provider.Close()
	}
}
