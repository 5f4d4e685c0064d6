package record

import (
	"slices"
	"strconv"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// This file says which fields each section covers, and in what order. That is the record's format:
// docs/records.md, the TypeScript client and testdata/vectors.json must all agree with it.

// knownSections has every section that this version can compute. A section's fields never
// change: a new feature adds a section.
var knownSections = []string{
	"chain", "evidence", "origin", "state", "streamed", "timing",
	"request", "request.code", "request.deterministic", "request.files", "request.grants", "request.project", "request.remove",
	"request.pausable", "request.restart", "request.resume", "request.rewind", "request.trial", "request.upload",
	"result", "result.artifacts", "result.calls", "result.displays", "result.files", "result.lasting", "result.pending", "result.steps",
	"result.texts", "result.trial",
}

// laterSections are the sections about a result that the first release did not know.
var laterSections = []string{"result.files", "result.texts"}

// section hashes the fields that fill appends.
func section(name string, fill func(fields) fields) sandbox.Section {
	return sandbox.Section{Name: name, SHA256: Hash(fill(begin(name)))}
}

func chainSection(rec *sandbox.Record) sandbox.Section {
	return section("chain", func(f fields) fields {
		return f.text(rec.SessionSHA256).text(strconv.FormatUint(rec.Sequence, 10)).text(rec.PreviousSHA256)
	})
}

// appendOrigin adds a section that only a fork's first record has.
func appendOrigin(all []sandbox.Section, o sandbox.Origin) []sandbox.Section {
	if o == (sandbox.Origin{}) {
		return all
	}
	return append(all, section("origin", func(f fields) fields {
		return f.text(o.SessionSHA256).text(strconv.FormatUint(o.Sequence, 10)).text(o.SHA256)
	}))
}

func appendRequest(all []sandbox.Section, req *sandbox.Request) []sandbox.Section {
	payload := "code"
	switch {
	case req.FilesOnly:
		payload = "write_files"
	case req.Resume != nil:
		payload = "resume"
		all = append(all, resumeSection(req.Resume))
	case req.Rewind != nil:
		payload = "rewind"
		all = append(all, rewindSection(req.Rewind))
	case req.Trial != nil:
		payload = "trial"
		all = append(all, trialSection(req.Trial))
	case req.Project != nil:
		payload = "project"
		all = append(all, section("request.project", func(f fields) fields {
			f = list(f, req.Project.Steps, fields.text)
			return list(f, req.Project.Artifacts, fields.text)
		}))
	}
	all = append(all, section("request", func(f fields) fields {
		return f.text(req.ID).number(int64(req.MinimumIsolation)).number(req.TimeoutMillis()).text(payload)
	}))
	if payload == "code" {
		all = append(all, section("request.code", func(f fields) fields {
			return f.number(int64(req.Language)).hash([]byte(req.Code))
		}))
	}
	if fixed := req.Deterministic; fixed != nil {
		all = append(all, section("request.deterministic", func(f fields) fields {
			return f.text(strconv.FormatUint(fixed.Seed, 10)).number(fixed.ClockMillis)
		}))
	}
	if req.Pausable != nil {
		all = append(all, section("request.pausable", func(f fields) fields { return list(f, req.Pausable.Tools, fields.text) }))
	}
	if req.Restart {
		all = append(all, section("request.restart", func(f fields) fields { return f.flag(true) }))
	}
	if upload := req.Upload; upload != nil {
		all = append(all, section("request.upload", func(f fields) fields {
			return f.text(upload.Path).number(upload.Size).text(upload.SHA256)
		}))
	}
	all = appendList(all, "request.remove", req.Remove, fields.text)
	all = appendList(all, "request.grants", req.Grants, fields.text)
	return appendFiles(all, "request.files", req.Files)
}

func appendFiles(all []sandbox.Section, name string, files []sandbox.File) []sandbox.Section {
	return appendList(all, name, files, func(f fields, file sandbox.File) fields {
		return f.text(file.Path).hash(file.Content)
	})
}

// appendList adds a section that is present only when its list has items.
func appendList[T any](all []sandbox.Section, name string, items []T, fill func(fields, T) fields) []sandbox.Section {
	if len(items) == 0 {
		return all
	}
	return append(all, section(name, func(f fields) fields { return list(f, items, fill) }))
}

// list encodes the number of items, and then each item.
func list[T any](f fields, items []T, fill func(fields, T) fields) fields {
	f = f.count(len(items))
	for _, item := range items {
		f = fill(f, item)
	}
	return f
}

func appendResult(all []sandbox.Section, res *sandbox.Result) []sandbox.Section {
	all = append(all,
		section("evidence", func(f fields) fields {
			f = f.text(res.Provider).number(int64(res.Isolation)).text(res.Evidence.Digest)
			return list(f, res.Evidence.Facts, fields.text)
		}),
		section("result", func(f fields) fields {
			var failure sandbox.GuestError
			if res.Error != nil {
				failure = *res.Error
			}
			f = f.number(int64(res.Outcome)).number(int64(res.ExitCode)).text(res.Value)
			f = f.text(failure.Name).text(failure.Message).text(failure.Stack)
			f = output(f, &res.Stdout)
			return output(f, &res.Stderr)
		}),
		section("state", func(f fields) fields {
			s := res.State
			return f.flag(s.FreshInterpreter).flag(s.StateKept).flag(s.FilesPersist).flag(s.RolledBack)
		}),
		section("timing", func(f fields) fields {
			return f.number(res.Started.UnixMicro()).number(res.Duration.Microseconds())
		}),
	)
	if res.Trial != nil {
		all = append(all, trialResultSection(res.Trial))
	}
	if res.Streamed != nil {
		all = append(all, section("streamed", func(f fields) fields {
			return f.text(res.Streamed.StdoutSHA256).text(res.Streamed.StderrSHA256)
		}))
	}
	if len(res.Calls) > 0 || res.CallsTotal != 0 {
		all = append(all, section("result.calls", func(f fields) fields {
			f = f.number(res.CallsTotal)
			return list(f, res.Calls, brokeredCall)
		}))
	}
	if len(res.Files) > 0 || res.FilesTotal != 0 {
		all = append(all, section("result.files", func(f fields) fields {
			return list(f.number(res.FilesTotal), res.Files, fileChange)
		}))
	}
	if len(res.Lasting) > 0 || res.LastingTotal != 0 {
		all = append(all, section("result.lasting", func(f fields) fields {
			return list(f.number(res.LastingTotal), res.Lasting, lastingCall)
		}))
	}
	all = appendList(all, "result.pending", res.Pending, pendingCall)
	all = appendList(all, "result.steps", res.Steps, func(f fields, s sandbox.Step) fields {
		return f.number(int64(s.ExitCode))
	})
	all = appendList(all, "result.artifacts", res.Artifacts, func(f fields, a sandbox.Artifact) fields {
		return f.text(a.Path).hash(a.Content).text(a.Problem)
	})
	if slices.ContainsFunc(res.Displays, func(d sandbox.Display) bool { return d.Text != "" }) {
		all = appendList(all, "result.texts", res.Displays, func(f fields, d sandbox.Display) fields { return f.text(d.Text) })
	}
	return appendList(all, "result.displays", res.Displays, func(f fields, d sandbox.Display) fields {
		return f.text(d.MIMEType).hash(d.Data)
	})
}

func brokeredCall(f fields, c sandbox.BrokeredCall) fields {
	f = f.text(c.Grant).text(c.Method).text(c.Path).number(int64(c.Status)).text(c.Problem)
	return f.flag(c.Sent).flag(c.Changes).text(c.RequestSHA256).text(c.ResponseSHA256)
}

func fileChange(f fields, c sandbox.FileChange) fields {
	return f.text(c.Path).number(c.Size).text(c.SHA256).flag(c.Removed)
}

func output(f fields, o *sandbox.Output) fields {
	return f.number(o.TotalBytes).text(o.SHA256).hash(o.Head).hash(o.Tail)
}
