package mcptool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file asks the operator's program what a user may do. It gets the user in PLIMSOLL_USER, and prints
// JSON with any of "grants", "attributes" and "credentials".

const accessWait = 30 * time.Second

var errAccessChanged = sandbox.Refuse(sandbox.ReasonPermission, "this user's attributes or grants are no longer those that the sandbox began with: this conversation needs a new sandbox")

// access returns what a user may do now. Any error is a refusal.
func (c *Config) access(ctx context.Context, user string) (client.Access, error) {
	if c.AccessCommand == "" {
		return client.Access{Grants: c.Grants}, nil
	}
	access, err := c.runAccessCommand(ctx, user)
	if err != nil {
		c.Logger.Warn("the access command failed", "user", user, "error", err)
		return client.Access{}, sandbox.Refuse(sandbox.ReasonPermission, "what this user may do could not be found out: the operator's log says why")
	}
	return access, nil
}

func (c *Config) runAccessCommand(ctx context.Context, user string) (access client.Access, _ error) {
	ctx, cancel := context.WithTimeout(ctx, accessWait)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.AccessCommand) //nolint:gosec // The operator names the program.
	cmd.Env = append(os.Environ(), "PLIMSOLL_USER="+user)
	cmd.Stderr = os.Stderr
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err != nil {
		return access, err
	}
	decoder := json.NewDecoder(bytes.NewReader(output))
	decoder.DisallowUnknownFields()
	// The decoder's own error could quote a secret.
	if !json.Valid(output) || decoder.Decode(&access) != nil {
		return access, errors.New(`it must print one JSON object, with no keys but "grants", "attributes" and "credentials"`)
	}
	if access.Grants == nil {
		access.Grants = c.Grants
	}
	if check.SessionGrants(c.Grants, access.Grants) != nil {
		return access, errors.New("it gave a grant that --grant does not name")
	}
	return access, nil
}

// sameAccess reports whether a session that opened with one access can serve another.
func sameAccess(opened, now client.Access) bool {
	isNew := func(grant string) bool { return !slices.Contains(opened.Grants, grant) }
	return maps.Equal(opened.Attributes, now.Attributes) && !slices.ContainsFunc(now.Grants, isNew)
}
