package conformance

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func sessionFiles(s *subject) {
	c := s.open()
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	written := c.run(sandbox.Request{
		FilesOnly: true,
		Files:     []sandbox.File{{Path: "./in/Q1 été.bin", Content: everyByte}, {Path: "-empty"}},
	})
	want(s, "the write's place in the chain", written.Record.Sequence, 1)

	res := c.run(js("const fs = require('fs'); fs.writeFileSync('out', fs.readFileSync('in/Q1 été.bin').reverse()); fs.mkdirSync('none')"))
	s.wantValue(res, "")
	want(s, "the first cell is fresh", res.State.FreshInterpreter, true)
	listed, err := c.session.ListFiles(s.Context())
	want(s, "the list", fmt.Sprint(listed, err), "[{-empty 0} {in/Q1 été.bin 256} {out 256}] <nil>")
	if content, err := c.session.ReadFile(s.Context(), "out"); len(content) != 256 || !bytes.HasPrefix(content, []byte{255, 254}) {
		s.Errorf("reading gave %x, %v", content, err)
	}
	for _, path := range []string{"missing", "none", "out/below"} {
		if _, err := c.session.ReadFile(s.Context(), path); !errors.Is(err, sandbox.ErrFileNotFound) {
			s.Errorf("reading %s gave %v", path, err)
		}
	}

	_, err = c.session.WriteFiles(s.Context(), sandbox.File{Path: "first"}, sandbox.File{Path: "out/below"})
	reason, _ := sandbox.NotDispatchedReason(err)
	want(s, "writing below a file", reason, sandbox.ReasonRequest)
	s.wantValue(c.run(js("fs.existsSync('first')")), "false")
}

func largeFile(s *subject) {
	c := s.open()
	content := make([]byte, min(s.desc.Limits.DiskBytes/4, 5<<20))
	rand.Read(content)
	res, err := c.session.Upload(s.Context(), "in/large", bytes.NewReader(content), int64(len(content)), sandbox.TransferOptions{})
	want(s, "the upload", fmt.Sprint(res.Outcome, res.Record.Sequence, err), "ok 1 <nil>")
	want(s, "its place in the chain", c.chain.Append(res.Record), nil)
	s.wantValue(c.run(js("require('fs').appendFileSync('in/large', 'more')")), "")
	var got bytes.Buffer
	_, err = c.session.Download(s.Context(), "in/large", &got, sandbox.TransferOptions{})
	if err != nil || !bytes.Equal(got.Bytes(), append(content, "more"...)) {
		s.Errorf("%d bytes came back, with %v", got.Len(), err)
	}
}

func changedFiles(s *subject) {
	c := s.open()
	listed := func(code string, files ...sandbox.File) (all string) {
		req := js("var fs = require('fs'); " + code + "; 0")
		req.Files = files
		for _, file := range c.run(req).Files {
			all += fmt.Sprintf("%s %d %.4s %t; ", file.Path, file.Size, file.SHA256, file.Removed)
		}
		return all
	}
	want(s, "new files", listed("fs.mkdirSync('d'); fs.writeFileSync('d/b', 'b'); fs.writeFileSync('a', '')", sandbox.File{Path: "input"}),
		"a 0 e3b0 false; d/b 1 3e23 false; ")
	want(s, "the same content", listed("fs.writeFileSync('d/b', 'b'); fs.writeFileSync('/tmp/x', '')"), "")
	want(s, "a rename and changed inputs", listed("fs.renameSync('d/b', 'c'); fs.appendFileSync('input', 'b'); fs.rmSync('brief')",
		sandbox.File{Path: "input"}, sandbox.File{Path: "brief"}),
		"brief 0  true; c 1 3e23 false; d/b 0  true; input 1 3e23 false; ")
}

func fullDisk(s *subject) {
	c := s.open()
	req := js(`const fs = require('fs'), piece = new Uint8Array(1 << 22); let n = 0
		try { for (;; n++) fs.writeFileSync('piece' + n, piece) } catch (e) { console.log(e.code) } n`)
	req.Timeout = s.desc.Limits.MaxTimeout
	res := c.run(req)
	want(s, "the failure", res.Stdout.String(), "ENOSPC\n")
	pieces := s.desc.Limits.DiskBytes >> 22 // Each piece is 4 MiB.
	if res.Value != fmt.Sprint(pieces) && res.Value != fmt.Sprint(pieces-1) {
		s.Errorf("%s pieces fitted, want about %d", res.Value, pieces)
	}
	_, err := c.session.WriteFiles(s.Context(), sandbox.File{Path: "more", Content: make([]byte, 8<<20)})
	reason, _ := sandbox.NotDispatchedReason(err)
	want(s, "writing to a full disk", reason, sandbox.ReasonRequest)
	s.wantValue(c.run(js("fs.rmSync('piece0'); fs.writeFileSync('again', 'x'); fs.existsSync('more')")), "false")
}
