package box

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/result"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// encodeCall returns the Exec message for a call. [protocol.Exec] gives the order of its blobs.
func encodeCall(call sandbox.Call) *protocol.Message {
	req := call.Request
	m := &protocol.Message{
		Kind:     protocol.Exec,
		Language: req.Language,
		Timeout:  call.Timeout,
		Sequence: call.Sequence,
		Restart:  req.Restart,
		Blobs:    [][]byte{[]byte(req.Code)},
	}
	if req.Resume != nil {
		m.Resumes = call.Pausing.Resumes
		m.Cancels = call.Pausing.Cancel
		m.Blobs = [][]byte{protocol.EncodeReplies(call.Pausing.Replies)}
	}
	if project := req.Project; project != nil {
		m.Steps = len(project.Steps)
		m.Artifacts = len(project.Artifacts)
		m.Granted = len(req.Grants) > 0
		for _, step := range project.Steps {
			m.Blobs = append(m.Blobs, []byte(step))
		}
		for _, artifact := range project.Artifacts {
			clean, _ := check.CleanPath(artifact) // The request has been checked.
			m.Blobs = append(m.Blobs, []byte(clean))
		}
	}
	m.Uploading = req.Upload != nil
	m.Removals = len(req.Remove)
	for _, name := range req.Remove {
		m.Blobs = append(m.Blobs, []byte(name))
	}
	for _, file := range req.Files {
		m.Blobs = append(m.Blobs, []byte(file.Path), file.Content)
	}
	return m
}

// A collector gathers the frames that a supervisor sends for one call, and rejects any that the call
// could not have produced.
type collector struct {
	// ctx has the call's ticket. It ends only when the supervisor is given up on, since frames follow an interrupt.
	ctx    context.Context
	call   sandbox.Call
	limits *sandbox.Limits
	api    *apiCalls
	// files is nil unless the box is a session's.
	files *files
	// trial is nil unless the call is a trial.
	trial *trial

	// began is set by the first frame that code could have caused. From then on the code may have run, so the call cannot be refused.
	began bool
	// resumed is set once the approved calls have been sent, which must happen only once.
	resumed       bool
	displays      result.Displays
	steps         []sandbox.Step
	artifacts     []sandbox.Artifact
	artifactBytes int64
}

// add takes a frame that comes before the call's last one.
func (c *collector) add(m *protocol.Message) error {
	// A trial's judge waits and computes too, while it checks the scenarios that it may yet refuse.
	c.began = c.began || (m.Kind != protocol.Waiting && m.Kind != protocol.Computing)
	project := c.call.Request.Project
	if m.Kind == protocol.Display || m.Kind == protocol.Artifact || m.Kind == protocol.Episode {
		if err := c.reserve(m); err != nil {
			return err
		}
	}
	switch {
	case m.Kind == protocol.Waiting:
		admit.TicketOf(c.ctx).Pause()
	case m.Kind == protocol.Computing:
		admit.TicketOf(c.ctx).Overdraw()
	case m.Kind == protocol.Stdout:
		_, _ = c.call.Stdout.Write(m.Blob(0))
	case m.Kind == protocol.Stderr:
		_, _ = c.call.Stderr.Write(m.Blob(0))
	case m.Kind == protocol.Request:
		return c.api.request(m)
	case m.Kind == protocol.Resumed && c.call.Request.Resume != nil && !c.resumed:
		c.resumed = true
		c.api.resume(c.call.Pausing.Replies)
	case m.Kind == protocol.Changes && c.files != nil:
		return c.files.add(c.ctx, m.Blobs)
	case m.Kind == protocol.Chunk && c.files != nil:
		return c.files.addChunk(c.ctx, m.Blob(0))
	case m.Kind == protocol.Episode && c.trial != nil:
		return c.trial.add(m)
	case m.Kind == protocol.Cancel:
		c.api.Cancel()
	case m.Kind == protocol.Display:
		display := sandbox.Display{MIMEType: string(m.Blob(0)), Data: m.Blob(1), Text: string(m.Blob(2))}
		if c.displays.Add(display, c.limits) != nil {
			return errProtocol
		}
	case m.Kind == protocol.Step && project != nil && len(c.steps) < len(project.Steps):
		c.steps = append(c.steps, sandbox.Step{ExitCode: m.ExitCode & 0xff})
	case m.Kind == protocol.Artifact && project != nil && len(c.artifacts) < len(project.Artifacts):
		return c.addArtifact(project.Artifacts[len(c.artifacts)], m)
	default:
		return errProtocol
	}
	return nil
}

var errNoMemory = errors.New("the daemon had no memory for what the code produced")

// reserve waits for the memory that a frame will take as part of the answer.
func (c *collector) reserve(m *protocol.Message) error {
	var bytes int64
	for _, blob := range m.Blobs {
		bytes += int64(len(blob))
	}
	if admit.Reserve(c.ctx, admit.AnswerCopies*bytes, admit.DuringCode) != nil {
		return errNoMemory
	}
	return nil
}

// addArtifact takes the path from the request, and words each problem itself, so that the box chooses neither.
func (c *collector) addArtifact(path string, m *protocol.Message) error {
	c.artifactBytes += int64(len(m.Blob(0)))
	if c.artifactBytes > c.limits.FileBytes {
		return errProtocol
	}
	artifact := sandbox.Artifact{Path: path}
	switch m.Problem {
	case "":
		artifact.Content = m.Blob(0)
	case protocol.TooLarge:
		artifact.Problem = "it would take the artifacts past the file size limit of " + size.Format(c.limits.FileBytes)
	default:
		artifact.Problem = "it is missing, or is not a regular file that can be read without following a link"
	}
	c.artifacts = append(c.artifacts, artifact)
	return nil
}

// refusal returns the error for a Refused frame.
func (c *collector) refusal(m *protocol.Message) error {
	switch {
	case c.began:
		return errProtocol
	case c.trial != nil && m.Problem == protocol.BadScenario:
		return sandbox.Refuse(sandbox.ReasonRequest, "%s", result.Clip(m.Detail, 1024))
	case c.trial != nil:
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the box could not start the trial: %.200q", m.Detail)
	case m.Problem == protocol.Failed:
		return sandbox.Refuse(sandbox.ReasonEnvironment, "the box could not start an interpreter: %.200q", m.Detail)
	case m.Problem == protocol.NotFound:
		return check.FileNotFound(result.Clip(m.Detail, 1024))
	case m.Problem == protocol.Locked:
		return check.CannotRemove(result.Clip(m.Detail, 1024))
	default:
		return check.CannotWrite(result.Clip(m.Detail, 1024), m.Problem == protocol.DiskFull, c.limits)
	}
}

// finish takes the call's last frame, which is Done or Refused. Any error but errProtocol is a refusal.
func (c *collector) finish(m *protocol.Message) (sandbox.Execution, error) {
	if m.Kind == protocol.Refused {
		return sandbox.Execution{}, c.refusal(m)
	}
	// Only the host may say that a call was lost.
	paused := m.Outcome == sandbox.OutcomePaused && c.api.OnlyWaiting()
	badOutcome := m.Outcome < sandbox.OutcomeOK || m.Outcome >= sandbox.OutcomeLost && !paused
	missingEpisodes := c.trial != nil && m.Outcome == sandbox.OutcomeOK && c.trial.played < len(c.trial.Scenarios)
	if badOutcome || missingEpisodes {
		return sandbox.Execution{}, errProtocol
	}
	if c.files != nil && c.files.finish(m) != nil {
		return sandbox.Execution{}, errProtocol
	}
	if m.NotPaused && c.call.Request.Resume != nil && !c.resumed {
		return result.PauseLost(), nil
	}
	remains := result.FilesOnly
	if m.Kept {
		remains = result.Everything
	}
	done := sandbox.Execution{
		Outcome:  m.Outcome,
		ExitCode: m.ExitCode & 0xff,
		Value:    string(m.Blob(0)),
		Error: &sandbox.GuestError{
			Name:    string(m.Blob(1)),
			Message: string(m.Blob(2)),
			Stack:   string(m.Blob(3)),
		},
		Displays:  c.displays.Items,
		Steps:     c.steps,
		Artifacts: c.artifacts,
		State:     result.State(m.Fresh, remains),
	}
	if paused {
		done.Waiting = c.api.Waiting()
	}
	if c.files != nil && m.Mended > 0 {
		addFileLimitError(&done, c.files.mendedText(m))
	}
	return c.trial.finish(done), nil
}

// addFileLimitError makes a call fail for what it did to the work directory. An error of its own stays.
func addFileLimitError(done *sandbox.Execution, message string) {
	if done.Outcome != sandbox.OutcomeOK && done.Outcome != sandbox.OutcomePaused {
		done.Error.Name = cmp.Or(done.Error.Name, "FileLimitError")
		done.Error.Message = strings.TrimPrefix(done.Error.Message+"\nAlso, "+message, "\n")
		return
	}
	done.Outcome = sandbox.OutcomeError
	done.Error = &sandbox.GuestError{Name: "FileLimitError", Message: message}
}
