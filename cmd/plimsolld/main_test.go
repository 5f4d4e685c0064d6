package main

import (
	"bytes"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/client"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestMain(m *testing.M) { MainWithDaemon(m) }

// open uses a new client, so rejoining checks the whole chain.
func open(t *testing.T, d *Daemon, key string, grants ...string) *client.Session {
	t.Helper()
	session, err := d.Client().OpenSession(t.Context(), client.SessionOptions{Key: key, Grants: grants})
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func upload(t *testing.T, session *client.Session, path string, content []byte) (sandbox.Result, error) {
	return session.Upload(t.Context(), path, bytes.NewReader(content), int64(len(content)), sandbox.TransferOptions{})
}
