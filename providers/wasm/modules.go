package wasm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/cell"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/record"
)

// This file has the host functions behind `require`, for npm packages and for the work directory's modules.

// moduleFunctions returns those functions. guest/wasm/host.d.ts declares them.
func moduleFunctions() map[string]quickjs.HostFunc {
	return map[string]quickjs.HostFunc{
		"packageNames": inCell(func(r *cellRun, _ quickjs.Args) (any, error) {
			return strings.Join(slices.Sorted(maps.Keys(r.packages.Versions())), ", "), nil
		}),
		"packageResolve": inCell(func(r *cellRun, a quickjs.Args) (any, error) {
			return r.packages.Resolve(a.Text(0), a.Text(1))
		}),
		"packageCompile": inCell(func(r *cellRun, a quickjs.Args) (any, error) {
			id := a.Text(0)
			source, err := r.packages.Source(id)
			if err != nil {
				return nil, err
			}
			return compileModule(a.VM, string(source), "/node_modules/"+id), nil
		}),
		"fileCompile": inCell((*cellRun).compileFile),
		"fileDigest": onPath(func(r *cellRun, name string, a quickjs.Args) (any, error) {
			data, err := r.readFile(a.VM, name)
			return record.Hash(data), err
		}),
	}
}

// compileModule returns a function that takes a CommonJS module's variables, and returns the module's own code as a
// function. That one is separate so that the code may declare those names again.
func compileModule(vm *quickjs.VM, source, filename string) quickjs.Value {
	const wrapper = "(function (exports, require, module, __filename, __dirname, __importMeta) { return function () {"
	return vm.Eval(wrapper+source+"\n}})", filename, 1, 0)
}

// compileFile compiles a module of the work directory's.
func (r *cellRun) compileFile(a quickjs.Args) (any, error) {
	name := guestPath(a, 0)
	data, err := r.readFile(a.VM, name)
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > r.limits.SourceBytes {
		return nil, fmt.Errorf("%s is past the limit of %s for source", name, size.Format(r.limits.SourceBytes))
	}
	parsing := admit.NewMappedLease(r.ctx)
	defer parsing.Release()
	if !r.gotRoom(parsing.Resize(r.ctx, cell.ParsingBytes(len(data)), admit.DuringCode)) {
		a.VM.Stop(errAbandoned)
	}
	ctx, cancel := context.WithDeadline(r.ctx, r.deadline)
	defer cancel()
	source, err := r.preparer.Module(ctx, string(data), strings.HasSuffix(path.Ext(name), "ts"))
	a.VM.PollSoon() // That may have taken the rest of the cell's time.
	if syntax, ok := errors.AsType[*cell.SyntaxError](err); ok {
		return nil, &quickjs.Throw{Type: "SyntaxError", Message: fmt.Sprintf("%s:%d: %s", name, syntax.Line, syntax.Message)}
	}
	if err != nil {
		return nil, err
	}
	return compileModule(a.VM, source, name), nil
}
