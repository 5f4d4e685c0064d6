package conformance

import (
	"bytes"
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
