//go:build linux

// Command install is the last step of `make gvisor`. It puts a runsc and a root file system in the cache folder, as
// those that the provider uses by default.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/plimsoll-sandbox/plimsoll/providers/gvisor/internal/cache"
)

func main() {
	cacheDir := flag.String("cache", "", "the cache folder")
	runsc := flag.String("runsc", "", "the path of runsc")
	inputs := flag.String("inputs", "", "a digest of all that the root file system is built from")
	reuse := flag.Bool("reuse", false, "read no archive from standard input, and exit with 1 unless those inputs were built before")
	flag.Parse()
	files, err := cache.Open(*cacheDir)
	check(err)
	link := "built-" + *inputs
	rootFS, err := files.Resolve(link)
	if *reuse && err != nil {
		os.Exit(1)
	}
	if !*reuse {
		rootFS, err = files.ImportFiles(os.Stdin)
		check(err)
		check(files.Link(link, files.RootFSPath(rootFS)))
	}
	id, err := files.FindRunsc(*runsc)
	check(err)
	check(files.SetDefaults(id, rootFS))
	fmt.Printf("SANDBOX_PROVIDER=gvisor is ready in %s, with the root file system sha256:%s\n", files.Dir(), rootFS)
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "make gvisor:", err)
		os.Exit(1)
	}
}
