package wasm

// This file connects a sandbox's in-memory file system to requests and to guest code.

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// writeInputs writes a request's files to the work directory. Any error is a refusal, after which the
// caller must roll the files back.
func (in *instance) writeInputs(ctx context.Context, req *sandbox.Request) error {
	for _, file := range req.Files {
		name := memfs.Work + "/" + file.Path
		sources := newSources(req.Deterministic, 0)
		now := sources.Now()
		err := in.files.MkdirAll(path.Dir(name), now)
		if err == nil {
			err = in.use.write(ctx, &in.files, admit.BeforeCode, name, file.Content, false, now)
		}
		if _, refused := sandbox.NotDispatchedReason(err); refused {
			return err
		}
		if err != nil {
			return check.CannotWrite(file.Path, errors.Is(err, memfs.NoSpace), &in.backend.limits)
		}
	}
	return nil
}

func (in *instance) ListFiles(context.Context) (files []sandbox.FileInfo, _ error) {
	in.files.Walk(memfs.Work, func(name string, e *memfs.Entry) {
		if !e.Dir {
			files = append(files, sandbox.FileInfo{Path: name[len(memfs.Work)+1:], Size: int64(len(e.Data))})
		}
	})
	slices.SortFunc(files, func(a, b sandbox.FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return files, nil
}

func (in *instance) ReadFile(ctx context.Context, name string) ([]byte, error) {
	e, err := in.files.Stat(memfs.Work + "/" + name)
	if err != nil || e.Dir {
		return nil, check.FileNotFound(name)
	}
	if err := check.ReadSize(name, int64(len(e.Data)), &in.backend.limits); err != nil {
		return nil, err
	}
	if err := admit.Reserve(ctx, admit.AnswerCopies*int64(len(e.Data)), admit.BeforeCode); err != nil {
		return nil, err
	}
	return slices.Clone(e.Data), nil
}

// guestPath returns argument i as a clean absolute path. A huge argument is cut short, to a length
// that the file system still refuses.
func guestPath(a quickjs.Args, i int) (name string) {
	const longest = 4096
	a.View(i, func(b []byte) { name = strings.ToValidUTF8(string(b[:min(len(b), longest)]), "\uFFFD") })
	return path.Clean("/" + name)
}

// onPath wraps an operation on a file as a host function whose first argument is the path. A failure
// is thrown with its errno name as the code.
func onPath(operation func(r *cellRun, name string, a quickjs.Args) (any, error)) quickjs.HostFunc {
	return inCell(func(r *cellRun, a quickjs.Args) (any, error) {
		result, err := operation(r, guestPath(a, 0), a)
		if err != nil {
			return nil, &quickjs.Throw{Message: err.Error(), Properties: map[string]any{"code": err.Error()}}
		}
		return result, nil
	})
}

// fileFunctions returns the host functions behind node:fs. guest/wasm/host.d.ts declares them.
func fileFunctions() map[string]quickjs.HostFunc {
	return map[string]quickjs.HostFunc{
		"fsRead": onPath(func(r *cellRun, name string, a quickjs.Args) (any, error) {
			e, err := r.files.Stat(name)
			switch {
			case err != nil:
				return nil, err
			case e.Dir:
				return nil, memfs.IsDir
			case a.Int(1) != 0 && utf8.Valid(e.Data): // The script asked for text.
				return a.VM.NewString(e.Data), nil
			}
			return e.Data, nil
		}),
		"fsWrite": onPath(func(r *cellRun, name string, a quickjs.Args) (_ any, err error) {
			a.View(1, func(data []byte) {
				err = r.memory.write(r.ctx, r.files, admit.DuringCode, name, data, a.Int(2) != 0, r.Now())
			})
			if _, refused := sandbox.NotDispatchedReason(err); refused && !r.gotRoom(err) {
				a.VM.Stop(errAbandoned)
			}
			return nil, err
		}),
		"fsStat": onPath(func(r *cellRun, name string, _ quickjs.Args) (any, error) {
			e, err := r.files.Stat(name)
			if err != nil {
				return nil, err
			}
			return map[string]any{"directory": e.Dir, "size": len(e.Data), "modified": e.Modified.UnixMilli()}, nil
		}),
		"fsList": onPath(func(r *cellRun, name string, _ quickjs.Args) (any, error) {
			names, err := r.files.List(name)
			return append([]string{}, names...), err // A nil slice would reach the guest as null.
		}),
		"fsMkdir": onPath(func(r *cellRun, name string, _ quickjs.Args) (any, error) {
			defer func() { r.memory.files.Set(r.files.Held()) }()
			return nil, r.files.Mkdir(name, r.Now())
		}),
		"fsRemove": onPath(func(r *cellRun, name string, _ quickjs.Args) (any, error) {
			return nil, r.files.Remove(name)
		}),
		"fsRename": onPath(func(r *cellRun, name string, a quickjs.Args) (any, error) {
			return nil, r.files.Rename(name, guestPath(a, 1))
		}),
	}
}
