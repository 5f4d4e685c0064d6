package broker

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file finds a credential in an API's answer. Some APIs echo a request's headers, in an error or on a
// debugging route, and often in an encoding.

// minFormLength is the length of the shortest piece of a secret that is looked for. A shorter one would be
// found in answers by chance.
const minFormLength = 8

// secretForms are the forms in which a secret is recognised in an answer.
type secretForms [][]byte

// formsOf returns each secret as it is, form-encoded, in hex and in base64.
func formsOf(secrets ...string) (all secretForms) {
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
				// A character holds six bits. Keep those that hold only bits of the secret.
				from := (offset*8 + 5) / 6
				to := (offset + len(secret)) * 8 / 6
				if to-from >= minFormLength {
					add(encoded[from:to])
				}
			}
		}
	}
	return all
}

// with returns these forms and those of more that are new. Each form costs a search of every answer.
func (forms secretForms) with(more secretForms) secretForms {
	for _, form := range more {
		if !slices.ContainsFunc(forms, func(known []byte) bool { return bytes.Equal(known, form) }) {
			forms = append(forms, form)
		}
	}
	return forms
}

// foundIn reports whether data holds a secret. It also looks beneath JSON's escapes, percent-encoding, wrapped
// lines and UTF-16, undoing each in turn.
func (forms secretForms) foundIn(data []byte) bool {
	if len(forms) == 0 {
		return false
	}
	if forms.foundVerbatimIn(data) {
		return true
	}
	for _, decode := range []func([]byte) []byte{backslashDecoded, percentDecoded, withoutLineEndsAndNULs} {
		decoded := decode(data)
		if len(decoded) == len(data) {
			continue // There was nothing to undo.
		}
		data = decoded
		if forms.foundVerbatimIn(data) {
			return true
		}
	}
	return false
}

// longestEcho returns how many bytes a secret can take up, under all the escapes that foundIn undoes.
func (forms secretForms) longestEcho() (longest int) {
	// A byte can become "%41", and each of those characters a "\u0025".
	const growth = 3 * 6
	for _, form := range forms {
		longest = max(longest, growth*len(form))
	}
	return longest
}

func (forms secretForms) foundVerbatimIn(data []byte) bool {
	for _, form := range forms {
		if bytes.Contains(data, form) {
			return true
		}
	}
	return false
}

// replaceEscapes calls decode at each mark in data, with the bytes after it. Decode appends what the escape
// stands for to out, and returns how many bytes it used, or zero if the mark begins no escape.
func replaceEscapes(data []byte, mark byte, decode func(out, after []byte) (_ []byte, used int)) []byte {
	if bytes.IndexByte(data, mark) < 0 {
		return data
	}
	out := make([]byte, 0, len(data))
	for {
		before, after, found := bytes.Cut(data, []byte{mark})
		out = append(out, before...)
		if !found {
			return out
		}
		var used int
		out, used = decode(out, after)
		if used == 0 {
			out = append(out, mark)
		}
		data = after[used:]
	}
}

func percentDecoded(data []byte) []byte {
	return replaceEscapes(data, '%', func(out, after []byte) ([]byte, int) {
		if n, ok := hexDigits(after, 2); ok {
			return append(out, byte(n)), 2
		}
		return out, 0
	})
}

func backslashDecoded(data []byte) []byte {
	return replaceEscapes(data, '\\', func(out, after []byte) ([]byte, int) {
		if len(after) == 0 {
			return out, 0
		}
		switch after[0] {
		case '/', '"', '\\':
			return append(out, after[0]), 1
		case 'n', 'r':
			return append(out, '\n'), 1
		case 'u':
			if n, ok := hexDigits(after[1:], 4); ok {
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

// withoutLineEndsAndNULs joins wrapped lines, and turns the ASCII in UTF-16 into plain ASCII.
func withoutLineEndsAndNULs(data []byte) []byte {
	for _, b := range []byte{'\r', '\n', 0} {
		if bytes.IndexByte(data, b) >= 0 {
			data = bytes.ReplaceAll(data, []byte{b}, nil)
		}
	}
	return data
}
