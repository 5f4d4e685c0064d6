package web

import (
	"strings"
	"testing"
	"unicode/utf8"
)

// Wherever data is cut in two, its pieces must give what the whole does.
func FuzzDecodePiece(f *testing.F) {
	f.Add([]byte("\x1b$BGd>e\x1b(BA"), uint(4))
	f.Add([]byte("\x94\x84\x81\x30\x8a\x37"), uint(3))
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		cut %= uint(len(data) + 1)
		for _, name := range []string{"shift_jis", "iso-2022-jp", "gb18030", "big5", "utf-16be", "koi8-r"} {
			whole, err := decodePiece(name, data, true)
			if err != nil {
				t.Fatal(name, err)
			}
			first, _ := decodePiece(name, data[:cut], false)
			var rest []byte
			for _, b := range first.Held {
				rest = append(rest, byte(b))
			}
			second, _ := decodePiece(name, append(rest, data[cut:]...), true)
			// What stands for invalid bytes may depend on the cut.
			if !strings.ContainsRune(whole.Text, utf8.RuneError) && first.Text+second.Text != whole.Text {
				t.Errorf("%s: %q and %q are not %q", name, first.Text, second.Text, whole.Text)
			}
		}
	})
}
