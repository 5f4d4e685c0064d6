//go:build !linux

package gvisor

import (
	"context"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func start(context.Context, Config) (*sandbox.Provider, error) { return nil, ErrNotLinux }

func install(Config, string) (string, error) { return "", ErrNotLinux }
