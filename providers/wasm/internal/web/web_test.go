package web

import (
	"bytes"
	stdpbkdf2 "crypto/pbkdf2"
	"crypto/sha256"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func FuzzDecodeUTF8(f *testing.F) {
	for _, seed := range []string{"é😀", "\xf0\x9f\x98", "\xf0\x9fa", "\xed\xa0\x80", "\xc0\x80", "\xe2\x82\xe2\x82\xac", "\ufffd\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want, err := unicode.UTF8.NewDecoder().Bytes(data)
		if got := decodeUTF8(data); err != nil || got != string(want) || !utf8.ValidString(got) {
			t.Errorf("decodeUTF8(%q) = %q, want %q (%v)", data, got, want, err)
		}
		if got := encodeLatin1([]byte(decodeLatin1(data))); !bytes.Equal(got, data) {
			t.Errorf("%q came back from Latin-1 as %q", data, got)
		}
	})
}

func FuzzURL(f *testing.F) {
	f.Add("https://u:p@example.com:8080/a?b#c", "", "host", "[::1]:1")
	f.Add("../x", "file:///c:/a/b", "pathname", "//é")
	f.Add("\\\\h\t/p", "ws://a", "protocol", "http")
	f.Fuzz(func(t *testing.T, input, base, part, value string) {
		result, _ := parseURL(input, base)
		parts, ok := result.(map[string]string)
		if !ok {
			return
		}
		if !strings.HasPrefix(parts["href"], parts["protocol"]) {
			t.Errorf("parseURL(%q, %q) = %v", input, base, parts)
		}
		if result, err := updateURL(parts["href"], part, value); err != nil && result != nil {
			t.Errorf("updateURL gave both %v and %v", result, err)
		}
	})
}

func TestURLLimits(t *testing.T) {
	long := strings.Repeat("a", maxAuthority+1)
	for prefix, refused := range map[string]bool{
		"http://": true, "\x01HT\tTP:": true, "//": true, `\/`: true, "x://": true, "wss:///": true, "/\n/": true,
		"http://h/": false, "http://h?": false, "data:,": false, "a/": false, "/": false, "": false,
		"http://h/" + strings.Repeat("b", maxURL):     true,
		strings.Repeat("a/", maxSegments+1):           true,
		"data:" + strings.Repeat("a/", maxSegments+1): false,
	} {
		if _, err := parseURL(prefix+long, "http://base"); (err != nil) != refused {
			t.Errorf("%.20q: error %v, want refusal %v", prefix, err, refused)
		}
	}
}

// BenchmarkLongestURL finds the longest that the parser can hold up an interrupt.
func BenchmarkLongestURL(b *testing.B) {
	fill := func(unit string, size int) string { return strings.Repeat(unit, (size-20)/len(unit)) }
	var distinct strings.Builder
	for r := rune(0x4e00); distinct.Len() < maxAuthority-20; r++ {
		distinct.WriteRune(r)
	}
	for name, input := range map[string]string{
		"segment": "http://h/" + fill("é", maxURL), "segments": "http://h/" + fill(strings.Repeat("é", maxURL/maxSegments/2+2)+"/", maxURL),
		"dots": "http://h/" + fill("a/../", maxURL), "query": "http://h/?" + fill("é", maxURL),
		"fragment": "http://h/#" + fill("%", maxURL), "opaque": "data:" + fill("a", maxURL),
		"scheme": fill("a", maxURL) + ":", "file": "file:///" + fill("a/", maxURL),
		"slashes": "http:" + fill("/", maxURL), "invalid": "http://h/" + fill("\xff", maxURL),
		"credentials": "http://" + fill("é", maxAuthority) + "@h", "ats": "http://" + fill("@", maxAuthority) + "h",
		"host": "http://" + distinct.String(),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = parseURL(input, "") // A refusal takes time too.
			}
		})
	}
}

func FuzzHashState(f *testing.F) {
	for _, name := range []string{"md5", "sha1", "sha256", "sha512", "sha3-256"} {
		state, err := hashUpdate(name, nil, []byte("abc"))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(name, state)
		f.Add(name, append(bytes.Clone(state[:len(state)-1]), 1))
	}
	f.Fuzz(func(t *testing.T, name string, state []byte) {
		next, err := hashUpdate(name, state, []byte("de"))
		if err != nil {
			return
		}
		got, _ := hashDigest(name, next, []byte("f"))
		if want, _ := hashDigest(name, state, []byte("def")); !bytes.Equal(got, want) {
			t.Errorf("%s in two steps is %x, in one %x", name, got, want)
		}
	})
}

func TestPBKDF2(t *testing.T) {
	want, _ := stdpbkdf2.Key(sha256.New, "password", []byte("salt"), 300, 70)
	got, err := pbkdf2("sha256", []byte("password"), []byte("salt"), 300, 70, func() bool { return false })
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %x, %v; want %x", got, err, want)
	}
	polls := 0
	_, err = pbkdf2("sha256", nil, nil, 1<<31-1, 32, func() bool { polls++; return polls > 3 })
	if err == nil || polls != 4 {
		t.Errorf("an interrupt gave %v after %d polls", err, polls)
	}
}
