package setup

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// This file reads the daemon's log, which has the cause when a start fails.

// readLog returns the latest lines that the daemon has logged since a time. It leaves out failed handshakes, since
// setup causes one each second while it waits for the certificate.
func readLog(ctx context.Context, since time.Time) ([]string, error) {
	journal := exec.CommandContext(ctx, "journalctl", "--unit", unitName, fmt.Sprint("--since=@", since.Unix()), "--output=cat", "--no-pager")
	output, err := journal.Output()
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "TLS handshake error") })
	return lines[max(0, len(lines)-15):], err
}

// authorityRefused reports whether an attempt to get a certificate has failed. The next is a minute or more away,
// and will fail too unless the operator mends something, so setup does not wait for it.
func authorityRefused(ctx context.Context, since time.Time) bool {
	lines, _ := readLog(ctx, since) // Without a log, setup waits until its deadline.
	return strings.Contains(strings.Join(lines, "\n"), "could not get certificate from issuer")
}

func (in *installer) showLog(ctx context.Context, since time.Time) {
	lines, err := readLog(ctx, since)
	if err != nil {
		in.detail("journalctl --unit plimsoll has the daemon's log, but setup could not read it: %v", err)
		return
	}
	in.detail("the end of the daemon's log, from journalctl --unit plimsoll:")
	for _, line := range lines {
		in.detail("  %s", line)
	}
}
