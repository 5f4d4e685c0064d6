package web

import (
	"errors"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"
)

// This file gives TextDecoder the encodings of the Encoding Standard.

// encodingName returns the name of the encoding that a label stands for, or "" if it stands for none.
func encodingName(label string) string {
	encoding, err := htmlindex.Get(label)
	if err != nil {
		return ""
	}
	name, _ := htmlindex.Name(encoding) // Whatever has a label has a name.
	if name == "replacement" {
		return "" // The standard forbids a TextDecoder for it.
	}
	return name
}

// A decoded is the text of one piece of data.
type decoded struct {
	Text string `json:"text"`
	// Held must go before the next piece. It is numbers and not bytes, which JSON would give in base64.
	Held []int `json:"held"`
}

// shiftSequence matches what changes the character set in ISO-2022-JP, the only encoding that has a state.
var shiftSequence = regexp.MustCompile(`\x1b(\([BJI]|\$[@B])`)

// decodePiece decodes data. Unless it is the last piece, an unfinished character is held back.
func decodePiece(name string, data []byte, last bool) (decoded, error) {
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return decoded{}, err
	}
	const mostGrowth = 3 // One byte can become a character that takes three in UTF-8.
	text := make([]byte, mostGrowth*len(data)+utf8.UTFMax)
	written, read, err := encoding.NewDecoder().Transform(text, data, last)
	if err != nil && !errors.Is(err, transform.ErrShortSrc) {
		return decoded{}, err
	}
	held := data[read:]
	if shifts := shiftSequence.FindAll(data[:read], -1); name == "iso-2022-jp" && !last && len(shifts) > 0 {
		held = slices.Concat(shifts[len(shifts)-1], held)
	}
	result := decoded{Text: string(text[:written]), Held: []int{}}
	for _, b := range held {
		result.Held = append(result.Held, int(b))
	}
	return result, nil
}
