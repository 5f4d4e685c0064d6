package wasm

import (
	"maps"
	"path"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/intl"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/web"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// pieceBytes bounds the data that a host function handles between two checks of the deadline.
const pieceBytes = 1 << 20

// hostFunctions returns every function that the guest's scripts can call. The host.d.ts files under
// guest/wasm declare them. A stored session runs the scripts of the release that it began with, so a
// function's name and arguments must never change.
func hostFunctions() map[string]quickjs.HostFunc {
	functions := map[string]quickjs.HostFunc{
		"load":          func(a quickjs.Args) (any, error) { return a.VM.Load(a.Bytes(0)), nil },
		"resolve":       resolve,
		"classId":       func(a quickjs.Args) (any, error) { return a.VM.ClassID(a.Value(0)), nil },
		"promiseState":  func(a quickjs.Args) (any, error) { return a.VM.PromiseState(a.Value(0)), nil },
		"promiseResult": func(a quickjs.Args) (any, error) { return a.VM.PromiseResult(a.Value(0)), nil },
		"proxyTarget":   func(a quickjs.Args) (any, error) { return a.VM.ProxyTarget(a.Value(0)), nil },
		"now":           func(a quickjs.Args) (any, error) { return float64(a.VM.Now().UnixMicro()) / 1000, nil },
		"fixedClock":    fixedClock,
		"random":        random,
		"write":         inCell((*cellRun).write),
		"display":       inCell((*cellRun).display),
		"send":          inCell((*cellRun).send),
		"hasLongNumber": hasLongNumber,
		"succeed":       inCell((*cellRun).reportValue),
		"fail":          inCell((*cellRun).reportError),
		"exit":          inCell((*cellRun).exit),
		"memoryBytes":   func(a quickjs.Args) (any, error) { return len(a.VM.Memory()), nil },
		"compress":      inCell((*cellRun).compress),
		"decompress":    inCell((*cellRun).decompress),
		"observe":       inTrial((*cellRun).observe),
		"act":           inTrial((*cellRun).act),
		"fault":         inTrial((*cellRun).fault),
	}
	maps.Copy(functions, fileFunctions())
	maps.Copy(functions, moduleFunctions())
	maps.Copy(functions, web.Functions())
	maps.Copy(functions, intl.Functions())
	return functions
}

// resolve joins a relative specifier to the name of the module that requires it. Every "host.js" is
// the module of host functions, which has no file.
func resolve(a quickjs.Args) (any, error) {
	specifier := a.Text(1)
	if path.Base(specifier) == "host.js" {
		return "host", nil
	}
	return path.Join(path.Dir(a.Text(0)), specifier), nil
}

// random returns random bytes, from the seed if the cell is deterministic.
func random(a quickjs.Args) (any, error) {
	bytes := make([]byte, min(max(a.Int(0), 0), pieceBytes))
	from := &sources{}
	if r, ok := a.Monitor().(*cellRun); ok {
		from = &r.sources
	}
	from.fill(bytes)
	return bytes, nil
}

// inCell wraps a method of the running cell as a host function. Once the cell has an outcome, the
// function does nothing, so code that is being interrupted can have no further effect.
func inCell(function func(*cellRun, quickjs.Args) (any, error)) quickjs.HostFunc {
	return func(a quickjs.Args) (any, error) {
		if r, ok := a.Monitor().(*cellRun); ok && !r.finished() {
			return function(r, a)
		}
		return nil, nil
	}
}

func (r *cellRun) write(a quickjs.Args) (any, error) {
	stream := r.call.Stdout
	if a.Int(0) == int(sandbox.Stderr) {
		stream = r.call.Stderr
	}
	a.View(1, func(data []byte) {
		// The data goes in pieces, so that one huge write cannot outlast the deadline.
		for piece := range slices.Chunk(data, pieceBytes) {
			_, _ = stream.Write(piece)
			if r.Poll() {
				break
			}
		}
	})
	return nil, nil
}

func (r *cellRun) display(a quickjs.Args) (_ any, err error) {
	mimeType := a.Text(0)
	a.View(1, func(data []byte) {
		err = r.displays.Check(mimeType, len(data), r.limits)
		if err == nil && r.gotRoom(admit.Reserve(r.ctx, admit.AnswerCopies*int64(len(data)), admit.DuringCode)) {
			err = r.displays.Add(sandbox.Display{MIMEType: mimeType, Data: data}, r.limits)
		}
	})
	if err != nil {
		return nil, &quickjs.Throw{Type: "RangeError", Message: err.Error()}
	}
	return nil, nil
}

// withStatus returns the execution of a cell that ended with an exit status. As on Unix, only the low
// byte counts.
func withStatus(value string, status int) sandbox.Execution {
	status &= 0xff
	if status != 0 {
		return sandbox.Execution{Outcome: sandbox.OutcomeError, ExitCode: status, Value: value}
	}
	return sandbox.Execution{Outcome: sandbox.OutcomeOK, Value: value}
}

func (r *cellRun) reportValue(a quickjs.Args) (any, error) {
	r.finish(withStatus(a.Text(0), a.Int(1)))
	return nil, nil
}

func (r *cellRun) reportError(a quickjs.Args) (any, error) {
	done := failure(a.Text(0), a.Text(1))
	done.Error.Stack = a.Text(2)
	r.finish(done)
	return nil, nil
}

// exit ends the cell, not the interpreter. The script then loops until it is interrupted.
func (r *cellRun) exit(a quickjs.Args) (any, error) {
	r.finish(withStatus("", a.Int(0)))
	a.VM.PollSoon()
	return nil, nil
}
