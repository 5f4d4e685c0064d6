package box

import (
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/dispatch"
	"github.com/plimsoll-sandbox/plimsoll/internal/frame"
	"github.com/plimsoll-sandbox/plimsoll/internal/size"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func encodeCall(call sandbox.Call) *frame.Message {
	req := call.Request
	m := &frame.Message{Kind: frame.Exec, Language: req.Language, Timeout: call.Timeout, Blobs: [][]byte{[]byte(req.Code)}}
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
	displays      dispatch.Displays
	steps         []sandbox.Step
	artifacts     []sandbox.Artifact
	artifactBytes int64
}

func (a *answer) progress(m *frame.Message) error {
	a.began = true
	switch project := a.call.Request.Project; {
	case m.Kind == frame.Stdout:
		_, _ = a.call.Stdout.Write(m.Blob(0))
	case m.Kind == frame.Stderr:
		_, _ = a.call.Stderr.Write(m.Blob(0))
	case m.Kind == frame.Request:
		return a.relay.request(m)
	case m.Kind == frame.Changes && a.files != nil:
		return a.files.add(m.Blobs)
	case m.Kind == frame.Episode && a.trial != nil:
		return a.trial.add(m)
	case m.Kind == frame.Cancel:
		a.relay.Cancel()
	case m.Kind == frame.Display && a.displays.Add(string(m.Blob(0)), m.Blob(1), a.limits) == nil:
	case m.Kind == frame.Step && project != nil && len(a.steps) < len(project.Steps):
		a.steps = append(a.steps, sandbox.Step{ExitCode: m.ExitCode & 0xff})
	case m.Kind == frame.Artifact && project != nil && len(a.artifacts) < len(project.Artifacts):
		artifact := sandbox.Artifact{Path: project.Artifacts[len(a.artifacts)]}
		switch a.artifactBytes += int64(len(m.Blob(0))); {
		case a.artifactBytes > a.limits.FileBytes:
			return errOutOfTurn
		case m.Problem == "":
			artifact.Content = m.Blob(0)
		case m.Problem == frame.TooLarge:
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

func (a *answer) finish(m *frame.Message) (sandbox.Execution, error) {
	switch {
	case m.Kind == frame.Refused && a.began, m.Kind == frame.Done && (m.Outcome < sandbox.OutcomeOK || m.Outcome >= sandbox.OutcomeLost):
		return sandbox.Execution{}, errOutOfTurn
	case a.trial != nil && m.Kind == frame.Done && m.Outcome == sandbox.OutcomeOK && a.trial.played < len(a.trial.Scenarios):
		return sandbox.Execution{}, errOutOfTurn
	case a.trial != nil && m.Kind == frame.Refused && m.Problem == frame.BadScenario:
		return sandbox.Execution{}, sandbox.Refuse(sandbox.ReasonRequest, "%s", dispatch.Clip(m.Detail, 1024))
	case a.trial != nil && m.Kind == frame.Refused:
		return sandbox.Execution{}, sandbox.Refuse(sandbox.ReasonEnvironment, "the box could not start the trial: %.200q", m.Detail)
	case m.Kind == frame.Refused && m.Problem == frame.Failed:
		return sandbox.Execution{}, sandbox.Refuse(sandbox.ReasonEnvironment, "the box could not start an interpreter: %.200q", m.Detail)
	case m.Kind == frame.Refused:
		return sandbox.Execution{}, dispatch.CannotWrite(dispatch.Clip(m.Detail, 1024), m.Problem == frame.DiskFull, a.limits)
	case a.files != nil && a.files.finish(m) != nil:
		return sandbox.Execution{}, errOutOfTurn
	}
	return a.trial.finish(sandbox.Execution{
		Outcome: m.Outcome, ExitCode: m.ExitCode & 0xff, Value: string(m.Blob(0)),
		Error:    &sandbox.GuestError{Name: string(m.Blob(1)), Message: string(m.Blob(2)), Stack: string(m.Blob(3))},
		Displays: a.displays.Items, Steps: a.steps, Artifacts: a.artifacts,
		State: sandbox.State{FreshInterpreter: m.Fresh, StateKept: m.Kept, FilesPersist: true},
	}), nil
}
