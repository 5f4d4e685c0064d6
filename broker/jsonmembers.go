package broker

import (
	"bytes"
	"encoding/json"
	"iter"
)

// This file lists the members of JSON that is known to be valid. Decoding would hide a repeated key, and
// json.Decoder's tokens take a second for a large body, which the code could make the daemon spend again and again.

const jsonSpace = " \t\r\n"

// isJSONStream reports whether a body is one JSON value, or several in a row.
func isJSONStream(body []byte) bool {
	if json.Valid(body) {
		return true
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	for decoder.More() {
		if decoder.Decode(new(ignored)) != nil {
			return false
		}
	}
	return len(bytes.Trim(body[decoder.InputOffset():], jsonSpace)) == 0
}

// jsonMembers yields the key of every member at every depth, with the rest of the text from its value on.
func jsonMembers(text []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for {
			start := bytes.IndexByte(text, '"')
			if start < 0 {
				return
			}
			var quoted []byte
			quoted, text = cutString(text[start:])
			value, isKey := bytes.CutPrefix(bytes.TrimLeft(text, jsonSpace), []byte(":"))
			if isKey && !yield(unquote(quoted), bytes.TrimLeft(value, jsonSpace)) {
				return
			}
		}
	}
}

// cutString splits off the JSON string that text starts with.
func cutString(text []byte) (quoted, rest []byte) {
	end := 1
	for text[end] != '"' {
		if text[end] == '\\' {
			end++
		}
		end++
	}
	return text[:end+1], text[end+1:]
}

func unquote(quoted []byte) (text string) {
	if !bytes.ContainsRune(quoted, '\\') {
		return string(quoted[1 : len(quoted)-1])
	}
	_ = json.Unmarshal(quoted, &text) // It is valid.
	return text
}

// scalarText returns the string or the number that JSON starts with. Anything else gives "", which no bound
// value is.
func scalarText(text []byte) string {
	if bytes.HasPrefix(text, []byte(`"`)) {
		quoted, _ := cutString(text)
		return unquote(quoted)
	}
	after := bytes.TrimLeft(text, "0123456789+-.eE")
	return string(text[:len(text)-len(after)])
}
