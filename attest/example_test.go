package attest_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/plimsoll-sandbox/plimsoll/attest"
	"github.com/plimsoll-sandbox/plimsoll/providers"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// One party runs a call and signs it. Another, who has only the bundle and the public key, verifies it.
func Example() {
	dir, err := os.MkdirTemp("", "attest")
	if err != nil {
		log.Print(err)
		return
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "runs.jsonl")
	// For a key that lasts, use attest.GenerateKey and attest.ReadPrivateKey.
	publicKey, privateKey, _ := ed25519.GenerateKey(nil)

	// Run a call.
	ctx := context.Background()
	notify := func(notice string) { log.Print(notice) }
	provider, err := providers.FromEnv(ctx, providers.WithDefault("wasm"), providers.WithEngineFetch(notify))
	if err != nil {
		log.Print(err)
		return
	}
	defer provider.Close()
	req := sandbox.Request{ID: "first", Language: sandbox.LanguageJavaScript, Code: "6 * 7"}
	res, err := provider.Sandbox.Run(ctx, req)
	if err != nil {
		log.Print(err)
		return
	}

	// Sign it.
	bundle, err := attest.Open(ctx, path, privateKey)
	if err != nil {
		log.Print(err)
		return
	}
	defer bundle.Close()
	if err := bundle.Add(attest.Call{Request: req, Result: res}); err != nil {
		log.Print(err)
		return
	}

	// Verify it.
	file, err := os.Open(path)
	if err != nil {
		log.Print(err)
		return
	}
	defer file.Close()
	verified, err := attest.Verify(file, publicKey)
	if err != nil {
		log.Print(err)
		return
	}
	for _, call := range verified {
		fmt.Printf("%s: %s gave %s\n", call.Request.ID, call.Request.Code, call.Result.Value)
	}
	// Output: first: 6 * 7 gave 42
}
