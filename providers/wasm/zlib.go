package wasm

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"

	"github.com/plimsoll-sandbox/plimsoll/internal/js/quickjs"
)

// This file has the host functions behind node:zlib. Each takes the name of a format, and all of the data.

var errTooLarge = errors.New("the result is too large for the sandbox's memory, or for maxOutputLength")

func (r *cellRun) compress(a quickjs.Args) (any, error) {
	return r.transform(a, func(out io.Writer, in io.Reader) (err error) {
		var writer io.WriteCloser
		level := a.Int(3)
		switch a.Text(0) {
		case "gzip":
			writer, err = gzip.NewWriterLevel(out, level)
		case "zlib":
			writer, err = zlib.NewWriterLevel(out, level)
		default:
			writer, err = flate.NewWriter(out, level)
		}
		if err != nil {
			return err
		}
		_, err = io.Copy(writer, in)
		return errors.Join(err, writer.Close())
	})
}

func (r *cellRun) decompress(a quickjs.Args) (any, error) {
	return r.transform(a, func(out io.Writer, in io.Reader) (err error) {
		var reader io.Reader
		switch a.Text(0) {
		case "gzip":
			return gunzip(out, bufio.NewReader(in))
		case "zlib":
			reader, err = zlib.NewReader(in)
		default:
			reader = flate.NewReader(in)
		}
		if err == nil {
			_, err = io.Copy(out, reader)
		}
		return err
	})
}

// gunzip reads each member of a gzip file. As on Node, it ignores whatever follows the last, such as padding.
func gunzip(out io.Writer, in *bufio.Reader) error {
	var member gzip.Reader
	for {
		if err := member.Reset(in); err != nil {
			return err
		}
		member.Multistream(false)
		if _, err := io.Copy(out, &member); err != nil {
			return err
		}
		if next, _ := in.Peek(2); string(next) != "\x1f\x8b" {
			return nil
		}
	}
}

// transform passes argument 1 through convert, which may give at most as many bytes as argument 2 says.
func (r *cellRun) transform(a quickjs.Args, convert func(out io.Writer, in io.Reader) error) (any, error) {
	// The engine holds a result twice while it takes it in.
	out := &boundedOutput{run: r, limit: min(a.Int(2), int(r.limits.MemoryBytes/2))}
	err := convert(out, polledInput{r, bytes.NewReader(a.Bytes(1))})
	thrown := &quickjs.Throw{Properties: map[string]any{"code": "Z_DATA_ERROR"}}
	switch {
	case r.starved:
		a.VM.Stop(errAbandoned)
	case err == nil:
		return bytes.Join(out.pieces, nil), nil
	case errors.Is(err, errTooLarge):
		thrown.Type = "RangeError"
		thrown.Properties["code"] = "ERR_BUFFER_TOO_LARGE"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("unexpected end of file")
		thrown.Properties["code"] = "Z_BUF_ERROR"
	}
	a.VM.PollSoon() // If the cell's time is up, no catch may carry on.
	thrown.Message = err.Error()
	return nil, thrown
}

// A polledInput ends as soon as its cell must, however little output the input gives.
type polledInput struct {
	run  *cellRun
	data io.Reader
}

func (p polledInput) Read(into []byte) (int, error) {
	if p.run.Poll() {
		return 0, errAbandoned
	}
	return p.data.Read(into)
}

// A boundedOutput collects a result within the cell's time and memory, however much the input expands.
type boundedOutput struct {
	run   *cellRun
	limit int
	// pieces are kept apart, since a buffer that grows would leave several times its size as garbage.
	pieces [][]byte
	size   int
}

func (b *boundedOutput) Write(piece []byte) (int, error) {
	size := b.size + len(piece)
	if size > b.limit {
		return 0, errTooLarge
	}
	if b.run.Poll() || !b.run.AllowCopy(size) {
		return 0, errAbandoned
	}
	b.pieces = append(b.pieces, bytes.Clone(piece))
	b.size = size
	return len(piece), nil
}
