package mcptool

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// withoutSplitEnd drops an incomplete UTF-8 character from the end.
func withoutSplitEnd(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}

// withoutSplitStart drops the last bytes of a UTF-8 character from the start.
func withoutSplitStart(text []byte) []byte {
	for i := 1; i < utf8.UTFMax && len(text) > 0 && !utf8.RuneStart(text[0]); i++ {
		text = text[1:]
	}
	return text
}

// clip keeps the first chars characters of a text, and adds "..." if there were more.
func clip(text string, chars int) string {
	for i := range text {
		chars--
		if chars < 0 {
			return text[:i] + "..."
		}
	}
	return text
}

func joinNonEmpty(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), separator)
}

// toJSON encodes a value without escaping <, > and &, because a model reads them better as they are.
func toJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // The values here are made of strings, numbers and flags, so this cannot fail.
	return strings.TrimSuffix(text.String(), "\n")
}
