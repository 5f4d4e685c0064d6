package broker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/plimsoll-sandbox/plimsoll/internal/admit"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/size"
	"github.com/plimsoll-sandbox/plimsoll/internal/hostapi/apicall"
	"github.com/plimsoll-sandbox/plimsoll/record"
)

// This file reads an answer that the code will save as a file. It makes the same checks as for any other
// answer, a piece at a time.

const (
	// savePieceBytes is how much is checked at once. An answer of one piece goes to the code as a message's body.
	savePieceBytes = 256 << 10
	// saveCopies counts the buffers of that size that checking a piece takes.
	saveCopies = 8
)

// A download is an answer on its way into the spool.
type download struct {
	call        *outgoing
	contentType string
	// seen is the end of what has been searched for a credential, so that one is found across two pieces.
	seen []byte
	// pending has been searched, but may end in the middle of a link.
	pending []byte
	// binary is set once a piece has shown that the answer is not text.
	binary bool
	// file is nil until there is more than one piece.
	file *spoolFile
}

// save reads a response's body, and returns the answer's File and its Body.
func (o *outgoing) save(ctx context.Context, res *http.Response) (_ apicall.Answer, failure *apicall.Error) {
	if admit.Reserve(ctx, saveCopies*savePieceBytes, admit.DuringCode) != nil {
		return apicall.Answer{}, errNoMemory
	}
	d := &download{call: o, contentType: res.Header.Get("Content-Type")}
	defer func() {
		if failure != nil && d.file != nil {
			o.grant.run.spool.remove(d.file)
		}
	}()
	limit, tooLarge := o.saveLimit()
	if res.ContentLength > limit && o.method != http.MethodHead {
		return apicall.Answer{}, tooLarge
	}
	var piece bytes.Buffer
	for total := int64(0); ; {
		piece.Reset()
		// io.ReadFull could not tell the end of a body from a connection that broke.
		n, err := io.CopyN(&piece, res.Body, savePieceBytes)
		last := errors.Is(err, io.EOF)
		total += n
		failure = o.budgets.spendFileBytes(n)
		switch {
		case failure != nil:
			return apicall.Answer{}, failure
		case total > limit:
			return apicall.Answer{}, tooLarge
		case err != nil && !last:
			return apicall.Answer{}, networkFailure(ctx, err)
		case d.echoes(piece.Bytes()):
			return apicall.Answer{}, errEchoed
		}
		ready := d.rewrite(piece.Bytes(), last)
		if last && d.file == nil {
			return apicall.Answer{Body: ready, File: &apicall.File{Size: int64(len(ready)), SHA256: record.Hash(ready)}}, nil
		}
		if failure := d.keep(ctx, ready); failure != nil {
			return apicall.Answer{}, failure
		}
		if last {
			content, sum := d.file.content()
			d.file.released.Store(true)
			return apicall.Answer{File: &apicall.File{ID: d.file.id, Size: content.Size(), SHA256: sum}}, nil
		}
	}
}

// saveLimit returns the most bytes that a saved answer may have, and the failure of one with more.
func (o *outgoing) saveLimit() (int64, *apicall.Error) {
	limit := o.grant.run.diskBytes()
	why := "the disk's limit"
	for _, one := range o.budgets.all {
		if one.FileBytes == 0 && one.ResponseBytes > 0 && one.ResponseBytes < limit {
			limit = one.ResponseBytes
			why = "since " + one.name + " has no file_bytes, the limit"
		}
	}
	return limit, apicall.Fail(apicall.CodeBudget, "the answer is too large to save: %s is %s", why, size.Format(limit))
}

// echoes reports whether a credential ends in this piece.
func (d *download) echoes(piece []byte) bool {
	_, _, secrets := d.call.grant.state()
	d.seen = append(d.seen, piece...)
	if secrets.foundIn(d.seen) {
		return true
	}
	kept := min(len(d.seen), secrets.longestEcho())
	d.seen = append(d.seen[:0], d.seen[len(d.seen)-kept:]...)
	return false
}

// rewrite takes the API's address out of text. It returns as much as is ready, which is valid until the next call.
func (d *download) rewrite(piece []byte, last bool) []byte {
	if d.binary {
		return piece
	}
	origin := d.call.grant.origin
	text := append(d.pending, piece...) //nolint:gocritic // pending is replaced below.
	cut := len(text)
	if !last {
		cut = origin.safeCut(text)
	}
	d.pending = bytes.Clone(text[cut:])
	if isText(d.contentType, text[:cut]) {
		return origin.hide(text[:cut])
	}
	d.binary = true
	return text
}

func (d *download) keep(ctx context.Context, data []byte) (failure *apicall.Error) {
	if d.file == nil {
		d.file, failure = d.call.grant.run.spool.create(ctx)
	}
	if failure != nil {
		return failure
	}
	return d.file.write(data)
}

// safeCut returns a place near the end of a long text where it can be split, without splitting a character or
// the API's address.
func (o origin) safeCut(text []byte) int {
	const window = 16 << 10
	start := len(text) - window
	// No URL holds any of these.
	if i := bytes.LastIndexAny(text[start:], " \t\n\"<>"); i >= 0 {
		return start + i + 1
	}
	before := start - len(o.host)
	if i := bytes.Index(lowerASCII(text[before:start+len(o.host)]), o.host); i >= 0 {
		return before + i
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[start]); back++ {
		start--
	}
	return start
}
