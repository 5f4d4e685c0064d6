package engineapi

import (
	"bufio"
	"encoding/binary"
	"io"
)

// A Demux reads the standard output of an attached container. The engine puts before each
// piece a byte that names its stream, three zeros, and a length.
type Demux struct {
	from   *bufio.Reader
	left   int64
	stderr io.Writer
}

// NewDemux reads from what [Client.Attach] returned.
func NewDemux(from io.Reader, stderr io.Writer) *Demux {
	return &Demux{from: bufio.NewReaderSize(from, 32<<10), stderr: stderr}
}

func (d *Demux) Read(p []byte) (int, error) {
	const stdout = 1
	for d.left == 0 {
		var header [8]byte
		if _, err := io.ReadFull(d.from, header[:]); err != nil {
			return 0, err
		}
		length := int64(binary.BigEndian.Uint32(header[4:]))
		if header[0] == stdout {
			d.left = length
		} else if _, err := io.CopyN(d.stderr, d.from, length); err != nil {
			return 0, err
		}
	}
	n, err := d.from.Read(p[:min(int64(len(p)), d.left)])
	d.left -= int64(n)
	return n, err
}
