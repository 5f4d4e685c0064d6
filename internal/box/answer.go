package box

import (
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func encodeCall(call sandbox.Call) *protocol.Message {
	req := call.Request
	m := &protocol.Message{Kind: protocol.Exec, Language: req.Language, Timeout: call.Timeout, Blobs: [][]byte{[]byte(req.Code)}}
	if project := req.Project; project != nil {
		m.Steps, m.Artifacts, m.Granted = len(project.Steps), len(project.Artifacts), len(req.Grants) > 0
		for _, text := range slices.Concat(project.Steps, project.Artifacts) {
			m.Blobs = append(m.Blobs, []byte(text))
		}
	}
	for _, file := range req.Files {
		m.Blobs = append(m.Blobs, []byte(file.Path), file.Content)
	}
	return m
}

// answer gathers a call's frames, and holds each to what the call could have made.
type answer struct {
	call   sandbox.Call
	limits *sandbox.Limits
	relay  *relay
	// files is nil unless the box is a session's.
	files *files
	// trial is nil unless the call is one.
	trial *trial

	began         bool
	displays      result.Displays
	steps         []sandbox.Step
	artifacts     []sandbox.Artifact
	artifactBytes int64
}

func (a *answer) progress(m *protocol.Message) error {
	a.began = true
	switch project := a.call.Request.Project; {
	case m.Kind == protocol.Stdout:
		_, _ = a.call.Stdout.Write(m.Blob(0))
	case m.Kind == protocol.Stderr:
		_, _ = a.call.Stderr.Write(m.Blob(0))
	case m.Kind == protocol.Request:
		return a.relay.request(m)
	case m.Kind == protocol.Changes && a.files != nil:
		return a.files.add(m.Blobs)
	case m.Kind == protocol.Episode && a.trial != nil:
		return a.trial.add(m)
	case m.Kind == protocol.Cancel:
		a.relay.Cancel()
	case m.Kind == protocol.Display && a.displays.Add(string(m.Blob(0)), m.Blob(1), a.limits) == nil:
	case m.Kind == protocol.Step && project != nil && len(a.steps) < len(project.Steps):
		a.steps = append(a.steps, sandbox.Step{ExitCode: m.ExitCode & 0xff})
	case m.Kind == protocol.Artifact && project != nil && len(a.artifacts) < len(project.Artifacts):
		artifact := sandbox.Artifact{Path: project.Artifacts[len(a.artifacts)]}
		switch a.artifactBytes += int64(len(m.Blob(0))); {
		case a.artifactBytes > a.limits.FileBytes:
			return errOutOfTurn
		case m.Problem == "":
			artifact.Content = m.Blob(0)
		case m.Problem == protocol.TooLarge:
			artifact.Problem = "it would take the artifacts past the file size limit of " + size.Format(a.limits.FileBytes)
		default:
			artifact.Problem = "it is missing, or is not a regular file that can be read without following a link"
		}
		a.artifacts = append(a.artifacts, artifact)
	default:
		return errOutOfTurn
	}
	return nil
}

func (a *answer) finish(m *protocol.Message) (sandbox.Execution, error) {
	switch {
	case m.Kind == protocol.Refused && a.began, m.Kind == protocol.Done && (m.Outcome < sandbox.OutcomeOK || m.Outcome >= sandbox.OutcomeLost):
		return sandbox.Execution{}, errOutOfTurn
	case a.trial != nil && m.Kind == protocol.Done && m.Outcome == sandbox.OutcomeOK && a.trial.played < len(a.trial.Scenarios):
		return sandbox.Execution{}, errOutOfTurn
	case a.trial != nil && m.Kind == protocol.Refused && m.Problem == protocol.BadScenario:
		return sandbox.Execution{}, sandbox.Refuse(sandbox.ReasonRequest, "%s", result.Clip(m.Detail, 1024))
	case a.trial != nil && m.Kind == protocol.Refused:
		return sandbox.Execution{}, sandbox.Refuse(sandbox.ReasonEnvironment, "the box could not start the trial: %.200q", m.Detail)
	case m.Kind == protocol.Refused && m.Problem == protocol.Failed:
		return sandbox.Execution{}, sandbox.Refuse(sandbox.ReasonEnvironment, "the box could not start an interpreter: %.200q", m.Detail)
	case m.Kind == protocol.Refused:
		return sandbox.Execution{}, check.CannotWrite(result.Clip(m.Detail, 1024), m.Problem == protocol.DiskFull, a.limits)
	case a.files != nil && a.files.finish(m) != nil:
		return sandbox.Execution{}, errOutOfTurn
	}
	remains := result.FilesOnly
	if m.Kept {
		remains = result.Everything
	}
	return a.trial.finish(sandbox.Execution{
		Outcome: m.Outcome, ExitCode: m.ExitCode & 0xff, Value: string(m.Blob(0)),
		Error:    &sandbox.GuestError{Name: string(m.Blob(1)), Message: string(m.Blob(2)), Stack: string(m.Blob(3))},
		Displays: a.displays.Items, Steps: a.steps, Artifacts: a.artifacts,
		State: result.State(m.Fresh, remains),
	}), nil
}
