package wasm

import (
	"path"
	"slices"

	"github.com/plimsoll-sandbox/plimsoll/internal/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// hostFunctions are declared for the scripts in guest/wasm/host.d.ts.
func hostFunctions() map[string]quickjs.HostFunc {
	return map[string]quickjs.HostFunc{
		"load": func(a quickjs.Args) (any, error) { return a.VM.Load(a.Bytes(0)), nil },
		"resolve": func(a quickjs.Args) (any, error) {
			return path.Join(path.Dir(a.Text(0)), a.Text(1)), nil
		},
		"write":   inCell((*run).write),
		"succeed": inCell((*run).reportValue),
		"fail":    inCell((*run).reportError),
	}
}

// inCell makes a host function of one that works on the running cell. Once the cell
// has an outcome, it does nothing.
func inCell(function func(*run, quickjs.Args) (any, error)) quickjs.HostFunc {
	return func(a quickjs.Args) (any, error) {
		if r, ok := a.Supervisor().(*run); ok && !r.over() {
			return function(r, a)
		}
		return nil, nil
	}
}

func (r *run) write(a quickjs.Args) (any, error) {
	stream := r.call.Stdout
	if a.Int(0) == int(sandbox.Stderr) {
		stream = r.call.Stderr
	}
	a.View(1, func(data []byte) {
		// In pieces, so that one huge write cannot outlast the deadline.
		for piece := range slices.Chunk(data, 1<<20) {
			if _, _ = stream.Write(piece); r.Poll() {
				break
			}
		}
	})
	return nil, nil
}

func (r *run) reportValue(a quickjs.Args) (any, error) {
	r.settle(sandbox.Execution{Outcome: sandbox.OutcomeOK, Value: a.Text(0)})
	return nil, nil
}

func (r *run) reportError(a quickjs.Args) (any, error) {
	done := failure(a.Text(0), a.Text(1))
	done.Error.Stack = a.Text(2)
	r.settle(done)
	return nil, nil
}
