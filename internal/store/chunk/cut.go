package chunk

import (
	"io"

	chunkers "github.com/PlakarKorp/go-cdc-chunkers"
	_ "github.com/PlakarKorp/go-cdc-chunkers/chunkers/fastcdc" // This registers the algorithm.
)

// algorithm is FastCDC, in a form that its library has frozen. Other cuts would still be correct, but
// would share nothing with the chunks that are stored.
const algorithm = "fastcdc-v1.0.0"

func newChunker(from io.Reader) (*chunkers.Chunker, error) {
	options := &chunkers.ChunkerOpts{MinSize: MinBytes, NormalSize: normalBytes, MaxSize: MaxBytes}
	return chunkers.NewChunkerBuffer(algorithm, from, options, make([]byte, MaxBytes))
}

// Cut passes the content of each chunk to each, which must not keep it.
func Cut(from io.Reader, each func(data []byte) error) error {
	chunker, err := newChunker(from)
	for err == nil {
		var data []byte
		data, err = chunker.Next() // The last chunk can come with io.EOF.
		if len(data) == 0 {
			continue
		}
		if err := each(data); err != nil {
			return err
		}
	}
	return ignoreEOF(err)
}
