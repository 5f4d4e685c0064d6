package wasm

// This file connects a sandbox's in-memory file system to requests and to guest code.

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
	"github.com/plimsoll-sandbox/plimsoll/internal/run/check"
	"github.com/plimsoll-sandbox/plimsoll/internal/store/savedfile"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm/internal/memfs"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// writeInputs makes a request's changes to the work directory. Any error is a refusal, after which the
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
	if req.Upload != nil {
		return in.linkUpload(req.Upload.Path)
	}
	for _, removed := range req.Remove {
		name := memfs.Work + "/" + removed
		if e, err := in.files.Stat(name); err != nil || e.Dir || in.files.Remove(name) != nil {
			return check.FileNotFound(removed)
		}
	}
	return nil
}

// linkUpload makes the call's upload a file. Its content takes no memory until code uses it.
func (in *instance) linkUpload(below string) error {
	name := memfs.Work + "/" + below
	now := time.Now()
	defer in.files.Loosen()()
	err := in.files.MkdirAll(path.Dir(name), now)
	if err == nil {
		err = in.files.Link(name, in.chunks.Upload(), now)
	}
	if err != nil {
		return check.CannotWrite(below, errors.Is(err, memfs.NoSpace), &in.backend.limits)
	}
	return nil
}

func (in *instance) ListFiles(context.Context) (files []sandbox.FileInfo, _ error) {
	in.files.Walk(memfs.Work, func(name string, e *memfs.Entry) {
		if !e.Dir {
			files = append(files, sandbox.FileInfo{Path: name[len(memfs.Work)+1:], Size: int64(e.Size)})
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
	if err := check.ReadSize(name, int64(e.Size), &in.backend.limits); err != nil {
		return nil, err
	}
	if err := admit.Reserve(ctx, admit.AnswerCopies*int64(e.Size), admit.BeforeCode); err != nil {
		return nil, err
	}
	if !e.Loaded() {
		return savedfile.Load(ctx, e.Stored, in.chunks)
	}
	return slices.Clone(e.Data()), nil
}

// load brings a file's content into memory, if it is only in the store, and returns its entry. If it
// cannot, it ends the cell, which is then rolled back.
func (r *cellRun) load(vm *quickjs.VM, name string) (*memfs.Entry, error) {
	e, err := r.files.Stat(name)
	if err != nil || e.Loaded() {
		return e, err
	}
	if !r.gotRoom(r.memory.files.Resize(r.ctx, r.files.Held()+int64(e.Size), admit.DuringCode)) {
		vm.Stop(errAbandoned)
	}
	data, err := savedfile.Load(r.ctx, e.Stored, r.chunks)
	if err != nil {
		r.starve(failure("StorageError", fmt.Sprintf("%q cannot be read: %v", name, err)))
		vm.Stop(errAbandoned)
	}
	return r.files.Load(name, data), nil
}

// loadFile is load for a path that must not be a folder.
func (r *cellRun) loadFile(vm *quickjs.VM, name string) (*memfs.Entry, error) {
	e, err := r.load(vm, name)
	if err == nil && e.Dir {
		return nil, memfs.IsDir
	}
	return e, err
}

// readFile returns a file's whole content, which must not be changed.
func (r *cellRun) readFile(vm *quickjs.VM, name string) ([]byte, error) {
	e, err := r.loadFile(vm, name)
	if err != nil {
		return nil, err
	}
	if !r.AllowCopy(e.DataCost()) {
		vm.Stop(errAbandoned)
	}
	return e.Data(), nil
}

// guestPath returns argument i as a clean absolute path. A huge argument is cut short, to a length
// that the file system still refuses.
func guestPath(a quickjs.Args, i int) (name string) {
	const longest = 4096
	a.View(i, func(b []byte) { name = strings.ToValidUTF8(string(b[:min(len(b), longest)]), "\uFFFD") })
	return memfs.Resolve(path.Clean("/" + name))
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
			data, err := r.readFile(a.VM, name)
			if err != nil {
				return nil, err
			}
			if a.Int(1) != 0 && utf8.Valid(data) { // The script asked for text.
				return a.VM.NewString(data), nil
			}
			return data, nil
		}),
		"fsReadAt": onPath(func(r *cellRun, name string, a quickjs.Args) (any, error) {
			e, err := r.loadFile(a.VM, name)
			if err != nil {
				return nil, err
			}
			return e.Range(max(a.Int(1), 0), min(max(a.Int(2), 0), pieceBytes)), nil
		}),
		"fsWrite": onPath(func(r *cellRun, name string, a quickjs.Args) (_ any, err error) {
			appending := a.Int(2) != 0
			if appending {
				_, _ = r.load(a.VM, name) // The write makes a file that is missing, and reports any other problem.
			}
			a.View(1, func(data []byte) {
				err = r.memory.write(r.ctx, r.files, admit.DuringCode, name, data, appending, r.Now())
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
			return map[string]any{"directory": e.Dir, "size": e.Size, "modified": e.Modified.UnixMilli()}, nil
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
