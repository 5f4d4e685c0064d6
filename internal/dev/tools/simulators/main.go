// Command simulators fills the user's cache with the shipped simulators, and prints their folder.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
)

func main() {
	dir, err := wasm.BuildSimulators(context.Background(), os.Getenv("PLIMSOLL_CACHE_DIR"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}
