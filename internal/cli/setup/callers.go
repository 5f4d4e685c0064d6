package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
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

// makeSetupCaller returns a token that expires, so that a run which is killed leaves no way in. remove takes the
// caller out again.
func (in *installer) makeSetupCaller() (token string, remove func(), err error) {
	path := in.settings.CallersFile
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// An edit replaces the file, and loses its comments and its mode. So the operator's own is kept under another name.
	original := path + ".before-setup"
	_ = os.Remove(original)
	hasOriginal := false
	err = callers.Edit(path, func(file *callers.File) error {
		hasOriginal = file.Callers[setupCaller] == nil && os.Link(path, original) == nil
		delete(file.Callers, setupCaller)
		token, err = file.Create(setupCaller, sandbox.IsolationKernel)
		if err != nil {
			return err
		}
		file.Callers[setupCaller].Tokens[0].Expires = time.Now().UTC().Add(in.Wait + 15*time.Minute).Truncate(time.Second)
		return nil
	})
	written, _ := os.ReadFile(path)
	remove = func() {
		defer os.Remove(original)
		// If the operator has changed the file meanwhile, that change stays.
		now, _ := os.ReadFile(path)
		if hasOriginal && bytes.Equal(now, written) && os.Rename(original, path) == nil {
			return
		}
		_ = callers.Edit(path, func(file *callers.File) error { // If this fails, the token expires.
			delete(file.Callers, setupCaller)
			return nil
		})
	}
	return token, remove, err
}

func (in *installer) makeFirstCaller(context.Context) error {
	errNotNeeded := errors.New("there is a caller already") // This leaves the file as it is.
	err := callers.Edit(in.settings.CallersFile, func(file *callers.File) (err error) {
		delete(file.Callers, setupCaller)
		if len(file.Callers) > 0 {
			return errNotNeeded
		}
		in.token, err = file.Create(in.Caller, sandbox.IsolationKernel)
		return err
	})
	if errors.Is(err, errNotNeeded) {
		return nil
	}
	return err
}
