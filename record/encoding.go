package record

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
)

// Hash returns the plain SHA-256 of data, as lower-case hex.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// fields is the length-prefixed encoding that every digest is taken over.
type fields []byte

// begin starts an encoding with its name, so that no two kinds of digest can collide.
func begin(name string) fields {
	return make(fields, 0, 512).text("plimsoll/v1/" + name)
}

func (f fields) text(s string) fields {
	return append(binary.BigEndian.AppendUint64(f, uint64(len(s))), s...)
}

func (f fields) number(n int64) fields { return f.text(strconv.FormatInt(n, 10)) }

func (f fields) count(n int) fields { return f.number(int64(n)) }

// real encodes a float by its bits. Negative zero is encoded as zero, since JSON may lose the sign.
func (f fields) real(x float64) fields {
	if x == 0 {
		x = 0
	}
	return f.text(hex.EncodeToString(binary.BigEndian.AppendUint64(nil, math.Float64bits(x))))
}

func (f fields) flag(b bool) fields {
	if b {
		return f.text("1")
	}
	return f.text("0")
}

func (f fields) hash(data []byte) fields { return f.text(Hash(data)) }
