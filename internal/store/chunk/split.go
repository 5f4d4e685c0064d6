package chunk

import (
	"crypto/sha256"
	"hash/maphash"
	"io"

	chunkers "github.com/PlakarKorp/go-cdc-chunkers"
	_ "github.com/PlakarKorp/go-cdc-chunkers/chunkers/fastcdc" // This registers the algorithm.
)

// algorithm is FastCDC, in a form that its library has frozen. Other cuts would still be correct, but
// would share nothing with the chunks that are stored.
const algorithm = "fastcdc-v1.0.0"

// Cut passes the content of each chunk to each, which must not keep it.
func Cut(from io.Reader, each func(data []byte) error) error {
	options := &chunkers.ChunkerOpts{MinSize: MinBytes, NormalSize: normalBytes, MaxSize: MaxBytes}
	chunker, err := chunkers.NewChunker(algorithm, from, options)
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

// seed is secret, so guest code cannot aim for two chunks with one quick hash.
var seed = maphash.MakeSeed()

// A Memo is what [Split] learnt of a file. It lets the next Split of that file take SHA-256 of only the
// chunks that have changed. It is valid only in this process, and the zero Memo knows nothing.
type Memo struct {
	// Fingerprint is what [Fingerprint] would give for the file.
	Fingerprint uint64
	// refs is by quick hash.
	refs map[uint64]Ref
}

// Split cuts a file, passes each chunk to each, and returns their list. each must not keep the data.
func Split(from io.Reader, earlier Memo, each func(Chunk) error) (*List, Memo, error) {
	list := &List{}
	memo := Memo{refs: make(map[uint64]Ref, len(earlier.refs))}
	whole := sha256.New()
	err := Cut(from, func(data []byte) error {
		quick := maphash.Bytes(seed, data)
		ref := earlier.refs[quick]
		if ref.Size != len(data) {
			ref = New(data).Ref
		}
		whole.Write(data)
		memo.refs[quick] = ref
		memo.Fingerprint = fold(memo.Fingerprint, quick)
		list.Refs = append(list.Refs, ref)
		return each(Chunk{Ref: ref, Data: data})
	})
	whole.Sum(list.SHA256[:0])
	return list, memo, err
}

// Fingerprint is a quick hash of a file, for telling whether it has changed. It is valid only in this process.
func Fingerprint(from io.Reader) (fingerprint uint64, _ error) {
	err := Cut(from, func(data []byte) error {
		fingerprint = fold(fingerprint, maphash.Bytes(seed, data))
		return nil
	})
	return fingerprint, err
}

func fold(sofar, next uint64) uint64 { return maphash.Comparable(seed, [2]uint64{sofar, next}) }
