package broker

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A shorter piece of base64 than this would be found in answers by chance.
const minEncoded = 8

// traces are the forms in which a secret is recognised in an answer.
type traces [][]byte

func tracesOf(secrets ...string) (all traces) {
	seen := map[string]bool{"": true}
	add := func(form string) {
		if !seen[form] {
			seen[form] = true
			all = append(all, []byte(form))
		}
	}
	for _, secret := range secrets {
		add(secret)
		add(strings.ReplaceAll(secret, " ", "+"))
		add(hex.EncodeToString([]byte(secret)))
		add(strings.ToUpper(hex.EncodeToString([]byte(secret))))
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			// Inside a longer text the secret may start at any of three offsets, and its
			// first and last characters mix with their neighbours'.
			for offset := range 3 {
				encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
				if from, to := (offset*8+5)/6, (offset+len(secret))*8/6; to-from >= minEncoded {
					add(encoded[from:to])
				}
			}
		}
	}
	return all
}

// in also looks beneath JSON's escapes, percent-encoding, wrapped lines and UTF-16.
func (t traces) in(data []byte) bool {
	if len(t) == 0 {
		return false
	}
	if t.plainlyIn(data) {
		return true
	}
	for _, decode := range []func([]byte) []byte{backslashDecoded, percentDecoded, unwrapped} {
		if decoded := decode(data); len(decoded) != len(data) {
			if data = decoded; t.plainlyIn(data) {
				return true
			}
		}
	}
	return false
}

func (t traces) plainlyIn(data []byte) bool {
	for _, form := range t {
		if bytes.Contains(data, form) {
			return true
		}
	}
	return false
}

// replaceEscapes calls decode at each mark, with what follows it. Used is zero for a mark that begins no escape.
func replaceEscapes(data []byte, mark byte, decode func(out, rest []byte) (_ []byte, used int)) []byte {
	if bytes.IndexByte(data, mark) < 0 {
		return data
	}
	out := make([]byte, 0, len(data))
	for {
		before, rest, found := bytes.Cut(data, []byte{mark})
		if out = append(out, before...); !found {
			return out
		}
		var used int
		if out, used = decode(out, rest); used == 0 {
			out = append(out, mark)
		}
		data = rest[used:]
	}
}

func percentDecoded(data []byte) []byte {
	return replaceEscapes(data, '%', func(out, rest []byte) ([]byte, int) {
		if n, ok := hexDigits(rest, 2); ok {
			return append(out, byte(n)), 2
		}
		return out, 0
	})
}

func backslashDecoded(data []byte) []byte {
	return replaceEscapes(data, '\\', func(out, rest []byte) ([]byte, int) {
		if len(rest) == 0 {
			return out, 0
		}
		switch rest[0] {
		case '/', '"', '\\':
			return append(out, rest[0]), 1
		case 'n', 'r':
			return append(out, '\n'), 1
		case 'u':
			if n, ok := hexDigits(rest[1:], 4); ok {
				return utf8.AppendRune(out, rune(n)), 5
			}
		}
		return out, 0
	})
}

func hexDigits(data []byte, count int) (uint16, bool) {
	if len(data) < count {
		return 0, false
	}
	n, err := strconv.ParseUint(string(data[:count]), 16, 16)
	return uint16(n), err == nil
}

func unwrapped(data []byte) []byte {
	for _, b := range []byte{'\r', '\n', 0} {
		if bytes.IndexByte(data, b) >= 0 {
			data = bytes.ReplaceAll(data, []byte{b}, nil)
		}
	}
	return data
}
