package main

import (
	"context"
	"fmt"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func main() {
	ctx := context.Background()
	{
		provider, err := wasm.New(ctx, wasm.Config{})
		if err != nil {
			panic(err)
		}
		defer provider.Close()
		// SNIPPET
		_ = res
		fmt.Println("embedded:", reason, nothingRan)
	}
	provider, err := client.New(client.Config{URL: os.Getenv("PLIMSOLL_URL"), Token: os.Getenv("PLIMSOLL_TOKEN")})
	if err != nil {
		panic(err)
	}
	// SNIPPET
	_ = res
	fmt.Println("client:", reason, nothingRan)
}
