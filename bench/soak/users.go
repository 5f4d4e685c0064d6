package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/dev/cgroup"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file has the mix of one application: one token, many end users, default settings, and large values
// under a memory cap. Every call must be served, or refused as capacity.

const (
	memoryCap = 2 << 30
	// activeUsers is how many act at once, out of allUsers.
	activeUsers = 100
	allUsers    = 2000
)

var userActs = []act{
	{sessionCellAct.name, 300, 2 * activeUsers, sessionCellAct.do},
	{"cell that sleeps for a second", 200, activeUsers, (*caller).sleep},
	{"next user's chat", 60, 1, (*caller).renewSession},
	{"endless loop", 10, 1, endlessLoop.run},
	{"cancel", 10, 1, cancelled.run},
	{"array of up to 200 MiB", 1, 1, (*caller).keepArray},
	{"file of up to 200 MiB", 1, 1, (*caller).keepFile},
	{"upload and download of up to 32 MiB", 2, 1, (*caller).uploadAndDownload},
	{"memory hog", 1, 1, memoryHog.run},
	{"output flood", 2, 1, outputFlood.run},
	{"oversized request", 2, 1, (*caller).sendOversized},
}

// nextUser returns the end user of a new session, or "" if the mix has none.
func (c *caller) nextUser() string {
	if !c.oneToken {
		return ""
	}
	return fmt.Sprint("user", c.random.IntN(allUsers))
}

// mustSucceed runs a cell in the caller's session.
func (c *caller) mustSucceed(ctx context.Context, req sandbox.Request) error {
	sent := time.Now()
	res, err := c.inSession(ctx, req)
	if err != nil {
		return err
	}
	return c.expect(&res, sent, sandbox.OutcomeOK)
}

func (c *caller) sleep(ctx context.Context) error {
	return c.mustSucceed(ctx, sandbox.Request{Code: "await new Promise((wake) => setTimeout(wake, 1000))"})
}

// keepLarge runs code that keeps a number of MiB, in a new session, so that it is within the limits.
func (c *caller) keepLarge(ctx context.Context, code string) error {
	c.closeSession()
	c.large = true
	return c.mustSucceed(ctx, sandbox.Request{Code: fmt.Sprintf(code, 1+c.random.IntN(200)), Timeout: 2 * time.Minute})
}

func (c *caller) keepArray(ctx context.Context) error {
	return c.keepLarge(ctx, "globalThis.large = new Uint8Array(%d << 20).fill(1); 0")
}

func (c *caller) keepFile(ctx context.Context) error {
	return c.keepLarge(ctx, `require("fs").writeFileSync("large", new Uint8Array(%d << 20).fill(1))`)
}

func (c *caller) uploadAndDownload(ctx context.Context) error {
	c.large = true
	content := bytes.Repeat(fmt.Appendf(nil, "%016x", c.random.Uint64()), (1+c.random.IntN(32))<<16)
	if err := c.mustSucceed(ctx, sandbox.Request{Code: "0", Files: []sandbox.File{{Path: "upload", Content: content}}}); err != nil {
		return err
	}
	got, err := c.session.ReadFile(ctx, "upload")
	reason, _ := sandbox.NotDispatchedReason(err)
	switch {
	case reason == sandbox.ReasonCapacity:
		return errExcused
	case err == nil && !bytes.Equal(got, content):
		return errors.New("the file came back changed")
	}
	return err
}

// printUsers prints what the daemon says that it served, warm-up included, and the memory that it took.
func (s *soak) printUsers(ctx context.Context) error {
	total, users, err := s.daemon.Clients[0].Usage(ctx, client.UsageFilter{})
	if err != nil {
		return err
	}
	peak, err := cgroup.PeakBytes(s.daemon.Cmd.Process.Pid)
	fmt.Printf("\n%d end users made %d calls in sessions. The daemon's memory peaked at %d MiB, of %d.\n", len(users), total.Calls, peak>>20, memoryCap>>20)
	return err
}
