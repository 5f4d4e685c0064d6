package broker

import (
	"bytes"
	"io"
	"net/http"
)

// A requestBody is what a call sends: bytes in memory, and stretches of spooled files.
type requestBody struct {
	pieces []bodyPiece
	// inlineBytes and fileBytes are charged to different budgets.
	inlineBytes, fileBytes int64
}

// A bodyPiece has one of its fields set.
type bodyPiece struct {
	data []byte
	file *io.SectionReader
}

func (p bodyPiece) reader() io.Reader {
	if p.file != nil {
		return io.NewSectionReader(p.file, 0, p.file.Size())
	}
	return bytes.NewReader(p.data)
}

func (b *requestBody) addBytes(data []byte) {
	b.pieces = append(b.pieces, bodyPiece{data: data})
	b.inlineBytes += int64(len(data))
}

func (b *requestBody) addFile(content *io.SectionReader) {
	b.pieces = append(b.pieces, bodyPiece{file: content})
	b.fileBytes += content.Size()
}

// attach makes this the body of a request. Each request reads it from the start.
func (b *requestBody) attach(req *http.Request) {
	if len(b.pieces) == 0 {
		return
	}
	req.ContentLength = b.inlineBytes + b.fileBytes
	req.GetBody = func() (io.ReadCloser, error) {
		// The transport sends a bytes.Reader in one packet with the headers, and any other in two.
		if len(b.pieces) == 1 {
			return io.NopCloser(b.pieces[0].reader()), nil
		}
		readers := make([]io.Reader, len(b.pieces))
		for i, piece := range b.pieces {
			readers[i] = piece.reader()
		}
		return io.NopCloser(io.MultiReader(readers...)), nil
	}
	req.Body, _ = req.GetBody()
}
