package sessions

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/broker"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// Grants returns the grants that the session's calls may name, sorted.
func (s *Session) Grants() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.grants)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// checkGrants refuses unless the session has all of these.
func (s *Session) checkGrants(grants []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range grants {
		if !slices.Contains(s.grants, name) {
			return sandbox.Refuse(sandbox.ReasonPermission,
				"the session was not opened with the grant %.64q: open another, or widen its grants, which replaces its interpreters", name)
		}
	}
	return nil
}

func (s *Session) ensureGrants(ctx context.Context, grants []string, widen bool) error {
	if err := s.checkGrants(grants); err == nil || !widen {
		return err
	}
	done, err := s.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	if s.checkGrants(grants) == nil {
		return nil // Another request has widened it meanwhile.
	}
	if s.instance != nil {
		if err := s.moveFiles(ctx); err != nil {
			return fmt.Errorf("moving the session's files to a new sandbox: %w", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grants = union(s.grants, grants)
	return nil
}

// moveFiles replaces the sandbox with one that has only its files.
func (s *Session) moveFiles(ctx context.Context) error {
	listed, err := s.instance.ListFiles(ctx)
	if err != nil {
		return err
	}
	d := s.manager.dispatcher
	next, err := d.Start(ctx, sandbox.StartOptions{Session: true, Owner: s.name.owner})
	if err != nil {
		return err
	}
	defer func() { _ = next.Close() }()
	for _, file := range listed {
		content, err := s.instance.ReadFile(ctx, file.Path)
		if err != nil {
			return err
		}
		req := &sandbox.Request{FilesOnly: true, Files: []sandbox.File{{Path: file.Path, Content: content}}}
		done, err := next.Exec(ctx, sandbox.Call{Request: req, Timeout: d.Timeout(req), Stdout: io.Discard, Stderr: io.Discard})
		if err != nil {
			return err
		}
		if done.Outcome != sandbox.OutcomeOK {
			return fmt.Errorf("writing a file ended as %s", done.Outcome)
		}
	}
	s.instance, next = next, s.instance
	return nil
}

func (s *Session) host(req *sandbox.Request) (*broker.Run, error) {
	if err := s.checkGrants(req.Grants); err != nil {
		return nil, err
	}
	return s.manager.config.Broker.Begin(broker.Use{
		Caller: s.name.owner, RequestID: req.ID, Grants: req.Grants, InSession: true, Timeout: s.manager.dispatcher.Timeout(req),
	})
}
