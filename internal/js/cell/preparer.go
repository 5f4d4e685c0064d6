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
	// inProcessBytes and inProcessWork bound the JavaScript that is parsed in the caller's process.
	// BenchmarkWorstCase and FuzzRewrite measure what that can cost.
	inProcessBytes = 4 << 10
	inProcessWork  = 300_000
	// A helper that has parsed a source larger than retireBytes is stopped, to free its memory.
	retireBytes = 128 << 10
)

// A Preparer turns untrusted source into scripts without risk to this process.
//
// There are two parsers: tdewolff/parse for JavaScript, and esbuild for TypeScript and the newest
// syntax. Neither can be cancelled, and esbuild can crash its whole process. So all but short
// JavaScript goes to a helper process, which can be killed. The helper is this same program, started
// again.
//
// The zero Preparer is ready to use, and is safe for concurrent use.
type Preparer struct {
	mu     sync.Mutex
	idle   []*helper
	closed bool
}

// ParsingBytes estimates the memory that it takes to prepare a source of this size.
func ParsingBytes(sourceBytes int) int64 {
	const bytesForEach = 200
	return min(bytesForEach*int64(sourceBytes), helperMemory)
}

// Prepare returns a cell's script. typed says that the source is TypeScript. The error is a
// [*SyntaxError], or the context's error, or else means that no helper process could do the job.
func (p *Preparer) Prepare(ctx context.Context, source string, typed bool) (script string, err error) {
	// plainErr is reported only if no helper can be started, since a helper words errors better.
	var plainErr error
	if !typed && isCheap(source) {
		if script, plainErr = rewriteGuarded(source); plainErr == nil {
			return script, nil
		}
	}
	script, err = p.askHelper(ctx, job{Source: source, Typed: typed})
	if errors.Is(err, errNoHelper) && plainErr != nil {
		return "", plainErr
	}
	return script, err
}

var errNoHelper = errors.New("starting the parser's process")

func (p *Preparer) askHelper(ctx context.Context, j job) (string, error) {
	for {
		h, reused, err := p.acquire()
		if err != nil {
			return "", fmt.Errorf("%w: %w", errNoHelper, err)
		}
		answer, err := h.ask(ctx, j)
		if err == nil {
			p.release(h, len(j.Source) > retireBytes)
			if answer.Error != nil {
				return "", answer.Error
			}
			return answer.Script, nil
		}
		exit := h.stop()
		switch {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case exit == exitOutOfMemory || exit == exitCrashed:
			return "", &SyntaxError{Message: "the source is nested too deeply, or is too complex, to parse"}
		case !reused:
			return "", fmt.Errorf("the parser's process failed: %w", err)
		}
		// Something else may have killed the helper while it was idle, so try another.
	}
}

// isCheap reports whether source is safe to parse in this process. In the parser's worst case every
// name is looked up in every scope, and no scope opens without a brace, a parenthesis or an arrow.
func isCheap(source string) bool {
	scopes := strings.Count(source, "{") + strings.Count(source, "(") + strings.Count(source, "=>")
	return len(source) <= inProcessBytes && scopes*len(source) <= inProcessWork
}

// rewriteGuarded rewrites JavaScript in this process. It turns a panic of the parser into an error,
// after which the caller tries a helper.
func rewriteGuarded(source string) (script string, err error) {
	defer func() {
		if recover() != nil {
			err = &SyntaxError{Message: "the source could not be parsed"}
		}
	}()
	return eachReading(source, rewritePlain)
}

// Close stops the idle helpers. A busy one is stopped when its job ends.
func (p *Preparer) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.StopIdle()
}

// StopIdle frees the memory of the idle helpers. A later job starts another.
func (p *Preparer) StopIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.idle {
		h.stop()
	}
	p.idle = nil
}

// acquire returns an idle helper, or else starts one.
func (p *Preparer) acquire() (_ *helper, reused bool, _ error) {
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

// release keeps a helper for the next job, or stops it.
func (p *Preparer) release(h *helper, retire bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if retire || p.closed || len(p.idle) >= 2*runtime.GOMAXPROCS(0) {
		go h.stop()
	} else {
		p.idle = append(p.idle, h)
	}
}

// A helper is the parent's handle on a helper process.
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
	cmd.Args[0] = "plimsoll-parser"
	cmd.Env = []string{helperVariable + "=1", "GOMAXPROCS=1"}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	h := &helper{
		cmd:     cmd,
		jobs:    json.NewEncoder(stdin),
		answers: json.NewDecoder(stdout),
	}
	h.jobs.SetEscapeHTML(false)
	return h, cmd.Start()
}

// ask sends a job and waits for its answer. If ctx ends first, it kills the helper. After an error the
// helper must be stopped.
func (h *helper) ask(ctx context.Context, j job) (a answer, err error) {
	cancelKill := context.AfterFunc(ctx, func() { _ = h.cmd.Process.Kill() })
	if err = h.jobs.Encode(j); err == nil {
		err = h.answers.Decode(&a)
	}
	// If the kill has begun, the helper is unusable even though it may have answered.
	if !cancelKill() {
		err = io.ErrClosedPipe
	}
	return a, err
}

// stop kills the helper. If the helper had already exited, stop returns its exit code.
func (h *helper) stop() int {
	_ = h.cmd.Process.Kill()
	_ = h.cmd.Wait()
	return h.cmd.ProcessState.ExitCode()
}
