package web

import (
	"unicode/utf16"
	"unicode/utf8"
)

// decodeUTF8 replaces invalid bytes as the Encoding Standard says: one U+FFFD for each longest
// sequence that could have begun a character. Go's own conversions give one for each bad byte, or one
// for each run of them.
func decodeUTF8(data []byte) string {
	if utf8.Valid(data) {
		return string(data)
	}
	text := make([]byte, 0, len(data))
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			for size < len(data) && !utf8.FullRune(data[:size+1]) {
				size++
			}
		}
		text = utf8.AppendRune(text, r)
		data = data[size:]
	}
	return string(text)
}

// encodeLatin1 keeps the low byte of each UTF-16 code unit.
func encodeLatin1(text []byte) []byte {
	data := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r > 0xffff {
			high, low := utf16.EncodeRune(r)
			data = append(data, byte(high&0xff))
			r = low
		}
		data = append(data, byte(r&0xff))
	}
	return data
}

func decodeLatin1(data []byte) string {
	text := make([]byte, 0, len(data))
	for _, b := range data {
		text = utf8.AppendRune(text, rune(b))
	}
	return string(text)
}
