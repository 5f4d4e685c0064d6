// Command engine fills the user's cache with the QuickJS engine, and prints its path.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
)

func main() {
	path, err := wasm.FetchEngine(context.Background(), os.Getenv("PLIMSOLL_CACHE_DIR"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
