// Command grant lets sandboxed code call an API that it has neither the credential nor
// the address of. The API is started here, so nothing outside is needed.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/providers"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// code is what the sandbox runs. Its last call is refused, because the grant has no DELETE route.
const code = `
const { orders } = await host.get("/orders", { query: { status: "open" } });
const customers = await Promise.all(orders.map((order) => host.get(order.customer)));
console.log("open orders are for", customers.map((customer) => customer.name).join(" and "));
await host.delete("/customers/1").catch((error) => console.log(error.message));
`

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	token := rand.Text()
	api := httptest.NewServer(crm(token))
	defer api.Close()

	// A grant says who may call which routes of an API, and holds the credential that the broker adds.
	grants, err := broker.New(broker.Config{Grants: map[string]broker.Grant{
		"crm": {
			BaseURL:    api.URL,
			Callers:    []string{"agent"},
			Credential: broker.Credential{Minter: broker.Secret{Value: token}},
			Routes: []broker.Route{
				{Method: "GET", Path: "/orders", Query: []string{"status"}},
				{Method: "GET", Path: "/customers/{id}"},
			},
		},
	}})
	if err != nil {
		return err
	}
	defer grants.Close()
	provider, err := providers.FromEnv(ctx,
		providers.WithDefault("wasm"),
		providers.WithEngineFetch(func(notice string) { log.Print(notice) }),
	)
	if err != nil {
		return err
	}
	defer provider.Close()

	// The code runs for the caller "agent", and can use only the grants that its request names.
	res, err := grants.Sandbox(provider, "agent").RunJavaScript(ctx, sandbox.Request{Code: code, Grants: []string{"crm"}})
	if err != nil {
		return err
	}
	if res.Error != nil {
		return fmt.Errorf("the code failed: %s", res.Error.Message)
	}
	fmt.Printf("%s\nThe receipt %.12s covers these calls:\n", res.Stdout, res.Record.SHA256)
	for _, call := range res.Calls {
		if call.Sent {
			fmt.Println(" ", call.Method, call.Path, call.Status)
		} else {
			fmt.Println(" ", call.Method, call.Path, "refused")
		}
	}
	return nil
}

// crm is the API. It requires the token, and its answers hold links to itself, which the broker makes
// relative.
func crm(token string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"orders": [{"customer": "http://%[1]s/customers/1"}, {"customer": "http://%[1]s/customers/2"}]}`, r.Host)
	})
	mux.HandleFunc("GET /customers/{id}", func(w http.ResponseWriter, r *http.Request) {
		names := map[string]string{"1": "the harbour office", "2": "the chandlery"}
		_, _ = fmt.Fprintf(w, `{"name": %q}`, names[r.PathValue("id")])
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		mux.ServeHTTP(w, r)
	})
}
