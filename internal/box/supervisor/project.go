//go:build linux

package supervisor

import (
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/plimsoll-sandbox/plimsoll/internal/box/protocol"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// runSteps runs a project's shell commands in order, until one fails. A step's background processes
// live on into the later steps, and the sweep at the end of the call kills them.
func (c *call) runSteps(steps [][]byte) error {
	if len(steps) == 0 {
		return nil
	}
	if err := c.freeze(); err != nil {
		return err
	}
	var env []string
	if c.Granted {
		env = []string{"NODE_OPTIONS=--require=" + home + "/guest/node/step.js", "PYTHONPATH=" + home + "/guest/python/steps"}
	}
	stop, unwatch := c.watch()
	defer unwatch()
	for i := 0; i < len(steps) && c.done.Outcome == 0; i++ {
		status := 126 // As a shell reports a command that it could not start.
		why := ""
		output := []*os.File{c.stdout.write, c.stderr.write}
		shell, err := c.guest.start(output, env, "/bin/sh", "-c", string(steps[i]))
		if err != nil {
			why = ": " + err.Error()
		} else {
			select {
			case <-shell.exited:
			case result := <-stop:
				c.setResult(result)
				shell.signal(unix.SIGKILL)
				<-shell.exited
			}
			status = shell.status
		}
		if status != 0 {
			message := fmt.Sprintf("step %d exited with status %d%s", i+1, status, why)
			c.setResult(sandbox.Execution{
				Outcome:  sandbox.OutcomeError,
				ExitCode: status,
				Error:    &sandbox.GuestError{Name: "StepFailed", Message: message},
			})
		}
		if err := c.out.Write(&protocol.Message{Kind: protocol.Step, ID: c.ID, ExitCode: status}); err != nil {
			return err
		}
	}
	for _, in := range c.interpreters {
		in.awaitKill() // A step such as pkill node must show in the state flags.
	}
	return nil
}

// sendArtifacts sends one frame for each path, with its content or its problem. The artifacts share one
// limit on size.
func (c *call) sendArtifacts(paths [][]byte) error {
	room := c.settings.Limits.FileBytes
	for _, name := range paths {
		var m *protocol.Message
		c.guest.do(func() { m = readFile(c.guest.dir, path.Clean(string(name)), room) })
		m.Kind = protocol.Artifact
		m.ID = c.ID
		room -= int64(len(m.Blob(0)))
		if err := c.out.Write(m); err != nil {
			return err
		}
	}
	return nil
}
