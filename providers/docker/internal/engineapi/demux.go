package engineapi

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"
)

const keptStderr = 512

// A Demux reads the standard output of an attached container. The engine puts before each
// piece a byte that names its stream, three zeros, and a length.
type Demux struct {
	from *bufio.Reader
	left int64

	mu     sync.Mutex
	stderr []byte
}

// NewDemux reads from what [Client.Attach] returned.
func NewDemux(from io.Reader) *Demux { return &Demux{from: bufio.NewReaderSize(from, 32<<10)} }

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
		} else if _, err := io.CopyN(stderrWriter{d}, d.from, length); err != nil {
			return 0, err
		}
	}
	n, err := d.from.Read(p[:min(int64(len(p)), d.left)])
	d.left -= int64(n)
	return n, err
}

// Stderr returns the start of the standard error.
func (d *Demux) Stderr() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return string(d.stderr)
}

type stderrWriter struct{ *Demux }

func (w stderrWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stderr = append(w.stderr, p[:min(len(p), keptStderr-len(w.stderr))]...)
	return len(p), nil
}
