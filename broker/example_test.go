package broker_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/providers"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// The code calls one route of an API, and sees neither the API's token nor its address.
func Example() {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-api-token" {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"status": "shipped"}`)
	}))
	defer api.Close()

	shop := broker.Grant{
		BaseURL:    api.URL,
		Callers:    []string{"agent"},
		Credential: broker.Credential{Minter: broker.Secret{Value: "the-api-token"}},
		Routes:     []broker.Route{{Method: "GET", Path: "/orders/{id}"}},
	}
	grants, err := broker.New(broker.Config{Grants: map[string]broker.Grant{"shop": shop}})
	if err != nil {
		log.Print(err)
		return
	}
	defer grants.Close()

	ctx := context.Background()
	notify := func(notice string) { log.Print(notice) }
	provider, err := providers.FromEnv(ctx, providers.WithDefault("wasm"), providers.WithEngineFetch(notify))
	if err != nil {
		log.Print(err)
		return
	}
	defer provider.Close()

	res, err := grants.Sandbox(provider, "agent").RunJavaScript(ctx, sandbox.Request{
		Grants: []string{"shop"},
		Code: `
			const order = await host.get("/orders/7");
			console.log("order 7 is", order.status);
			await host.delete("/orders/7").catch(() => console.log("deleting is not granted"));`,
	})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Print(res.Stdout)
	for _, call := range res.Calls {
		fmt.Println(call.Method, call.Path, "sent:", call.Sent)
	}
	// Output:
	// order 7 is shipped
	// deleting is not granted
	// GET /orders/7 sent: true
	// DELETE /orders/7 sent: false
}

// Parse checks a grants file without reading its secrets. Load does both, and returns a broker.
func ExampleParse() {
	grants, err := broker.Parse("grants.yaml", []byte(`
grants:
  shop:
    base_url: https://shop.example/v1
    callers: [agent]
    credential: { env: SHOP_TOKEN }
    routes:
      - { method: GET, path: /orders, query: [status, page] }
      - { method: POST, path: "/orders/{id}/notes" }
`))
	if err != nil {
		log.Print(err)
		return
	}
	for _, route := range grants["shop"].Routes {
		fmt.Println(route)
	}
	// Output:
	// GET /orders?status&page
	// POST /orders/{id}/notes
}
