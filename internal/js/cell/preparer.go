package cell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
)

const (
	// These bound the JavaScript that is parsed in the caller's process. BenchmarkWorstCase
	// and FuzzRewrite measure what that can cost.
	inProcessBytes = 4 << 10
	inProcessWork  = 300_000
	// After a source this large a helper is retired, with the memory that it took.
	retireBytes = 128 << 10
)

// A Preparer prepares cells safely. Neither parser can be cancelled, and esbuild can end
// its whole process, so all but short JavaScript goes to a helper process that can be
// killed. The helper is this same program, started again. The zero Preparer is ready,
// and safe for concurrent use.
type Preparer struct {
	mu     sync.Mutex
	idle   []*helper
	closed bool
}

// Prepare returns a cell's script. Its error is a [*SyntaxError], or ctx's, or else
// means that no helper could be started.
func (p *Preparer) Prepare(ctx context.Context, source string, typed bool) (script string, err error) {
	var plainErr error
	if !typed && cheap(source) {
		if script, plainErr = rewriteGuarded(source); plainErr == nil {
			return script, nil
		}
	}
	for {
		h, reused, err := p.take()
		if err != nil && plainErr != nil {
			return "", plainErr
		} else if err != nil {
			return "", fmt.Errorf("starting the parser's process: %w", err)
		}
		answer, err := h.ask(ctx, job{source, typed})
		if err == nil {
			p.give(h, len(source) > retireBytes)
			if answer.Error != nil {
				return "", answer.Error
			}
			return answer.Script, nil
		}
		switch exit := h.stop(); {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case exit == exitOutOfMemory || exit == exitCrashed:
			return "", &SyntaxError{Message: "the source is nested too deeply, or is too complex, to parse"}
		case !reused: // An idle one may have been killed by someone else.
			return "", fmt.Errorf("the parser's process failed: %w", err)
		}
	}
}

// cheap bounds the parser's worst case, which is each name passing through each scope.
// No scope opens without a brace, a parenthesis or an arrow.
func cheap(source string) bool {
	scopes := strings.Count(source, "{") + strings.Count(source, "(") + strings.Count(source, "=>")
	return len(source) <= inProcessBytes && scopes*len(source) <= inProcessWork
}

// rewriteGuarded leaves to a helper whatever makes the parser panic.
func rewriteGuarded(source string) (script string, err error) {
	defer func() {
		if recover() != nil {
			err = &SyntaxError{Message: "the source could not be parsed"}
		}
	}()
	return eachReading(source, rewritePlain)
}

// Close ends the helpers.
func (p *Preparer) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.idle {
		h.stop()
	}
	p.idle, p.closed = nil, true
}

func (p *Preparer) take() (_ *helper, reused bool, _ error) {
	p.mu.Lock()
	if n := len(p.idle) - 1; n >= 0 {
		defer p.mu.Unlock()
		h := p.idle[n]
		p.idle = p.idle[:n]
		return h, true, nil
	}
	p.mu.Unlock()
	h, err := startHelper()
	return h, false, err
}

func (p *Preparer) give(h *helper, retire bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if retire || p.closed || len(p.idle) >= 2*runtime.GOMAXPROCS(0) {
		go h.stop()
	} else {
		p.idle = append(p.idle, h)
	}
}

type helper struct {
	cmd     *exec.Cmd
	jobs    *json.Encoder
	answers *json.Decoder
}

func startHelper() (*helper, error) {
	self, err := os.Executable()
	if runtime.GOOS == "linux" {
		self = "/proc/self/exe" // It works even after the file has been replaced.
	} else if err != nil {
		return nil, err
	}
	cmd := exec.Command(self) //nolint:noctx // It outlives the call that starts it.
	cmd.Args[0], cmd.Env = "plimsoll-parser", []string{helperVariable + "=1", "GOMAXPROCS=1"}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	h := &helper{cmd: cmd, jobs: json.NewEncoder(stdin), answers: json.NewDecoder(stdout)}
	h.jobs.SetEscapeHTML(false)
	return h, cmd.Start()
}

func (h *helper) ask(ctx context.Context, j job) (a answer, err error) {
	spare := context.AfterFunc(ctx, func() { _ = h.cmd.Process.Kill() })
	if err = h.jobs.Encode(j); err == nil {
		err = h.answers.Decode(&a)
	}
	if !spare() {
		err = io.ErrClosedPipe
	}
	return a, err
}

// stop returns the helper's own exit code, if it had already ended.
func (h *helper) stop() int {
	_ = h.cmd.Process.Kill()
	_ = h.cmd.Wait()
	return h.cmd.ProcessState.ExitCode()
}
