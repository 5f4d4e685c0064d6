// Command packages fills the user's cache with the shipped npm packages, and prints the path of their archive.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
)

func main() {
	path, err := wasm.FetchPackages(context.Background(), os.Getenv("PLIMSOLL_CACHE_DIR"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
