//go:build !linux

package gvisor

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func start(context.Context, Config) (*sandbox.Provider, error) { return nil, ErrNotLinux }

func install(context.Context, Config, string) (string, error) { return "", ErrNotLinux }

func backUp(string, []string, string) ([]string, error) { return nil, ErrNotLinux }
