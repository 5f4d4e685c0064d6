package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/internal/config/callers"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file makes callers. No token is ever stored, so setup runs its cell as a caller of its own, and makes the
// first real caller last, when nothing is left that could fail before the token is shown.

const setupCaller = "plimsoll-setup"

func (in *installer) checkCallers(context.Context) (string, error) {
	if in.Caller == setupCaller {
		return "", fmt.Errorf("--caller: setup uses the name %s itself", setupCaller)
	}
	if _, err := new(callers.File).Create(in.Caller, sandbox.IsolationKernel); err != nil {
		return "", fmt.Errorf("--caller: %w", err)
	}
	file, err := callers.Read(in.settings.CallersFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "none yet", nil
	}
	if err != nil {
		return "", err
	}
	delete(file.Callers, setupCaller)
	if len(file.Callers) == 0 {
		return "none yet", nil
	}
	return "keeping " + strings.Join(slices.Sorted(maps.Keys(file.Callers)), ", "), nil
}

// makeSetupCaller returns a token that expires, so that a run which fails leaves no way in.
func (in *installer) makeSetupCaller() (token string, err error) {
	err = callers.Edit(in.settings.CallersFile, func(file *callers.File) error {
		delete(file.Callers, setupCaller)
		token, err = file.Create(setupCaller, sandbox.IsolationKernel)
		if err != nil {
			return err
		}
		file.Callers[setupCaller].Tokens[0].Expires = time.Now().UTC().Add(in.Wait + 15*time.Minute).Truncate(time.Second)
		return nil
	})
	return token, err
}

// makeFirstCaller also removes setup's own.
func (in *installer) makeFirstCaller(context.Context) error {
	return callers.Edit(in.settings.CallersFile, func(file *callers.File) (err error) {
		delete(file.Callers, setupCaller)
		if len(file.Callers) == 0 {
			in.token, err = file.Create(in.Caller, sandbox.IsolationKernel)
		}
		return err
	})
}
