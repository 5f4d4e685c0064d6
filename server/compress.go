package server

import (
	"connectrpc.com/connect"
	"github.com/klauspost/compress/gzip"
)

// fastGzip replaces Connect's own gzip, which is slower than most links. Browsers and Node always ask for
// compression, so it would set the pace of their downloads. This one also skips what does not compress.
func fastGzip() connect.HandlerOption {
	newReader := func() connect.Decompressor { return &gzip.Reader{} }
	newWriter := func() connect.Compressor {
		writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // Only an unknown level fails.
		return writer
	}
	return connect.WithCompression("gzip", newReader, newWriter)
}
