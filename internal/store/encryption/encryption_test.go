package encryption

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAnyChangeToAValueIsFound(t *testing.T) {
	ring := NewKeyring()
	value := ring.Encrypt([]byte("a secret"))
	if got, ok := ring.Decrypt(value); !ok || string(got) != "a secret" || bytes.Equal(value, ring.Encrypt([]byte("a secret"))) {
		t.Fatalf("got %q from %x", got, value)
	}
	for i := range value {
		changed := slices.Clone(value)
		changed[i] ^= 1
		_, changedPasses := ring.Decrypt(changed)
		_, cutPasses := ring.Decrypt(value[:i])
		if changedPasses || cutPasses {
			t.Errorf("at byte %d, a change passes: %v, and a cut: %v", i, changedPasses, cutPasses)
		}
	}
}

func TestRotationKeepsOldValuesAndHidesNewOnes(t *testing.T) {
	first, second := newKey(), newKey()
	stolen := NewKeyring()
	ring := Unwrap(stolen.Wrap(first), first)
	ring.Rotate()
	wrapped := ring.Wrap(second)
	if Unwrap(wrapped, first) != nil {
		t.Error("the old key unwraps the keyring")
	}
	ring = Unwrap(wrapped, second)
	_, readsOld := ring.Decrypt(stolen.Encrypt([]byte("old")))
	_, readsNew := stolen.Decrypt(ring.Encrypt([]byte("new")))
	if !readsOld || readsNew || !bytes.Equal(ring.EncryptName("a"), stolen.EncryptName("a")) {
		t.Errorf("the new keyring reads old values: %v, and the old one new values: %v", readsOld, readsNew)
	}
}

// Stores must open in every later release, so these bytes never change.
func TestTheStoredForms(t *testing.T) {
	wrapped, _ := hex.DecodeString("a2616910ada5cfa3b881ab04ea0c5307e396fa574e88204a459c55634cad950c4845a5c17ca0411fb7ec3c56672afc17dc5ea6e1c3504ce7f96b4737f5906584de6767de209b717e8dac6d5138cfb839b38f35b0241da5398114400d86de04d18015c851b348cad6eaf7529ffc0d73d1acf4f4268cba860ddad523792309407c2caf5727d2a7e72b98ef93f45f8da333e2a945e183e849b1ffeb0975fdd98990c68959af2c50fbada84a77b42f3205e909d18d90b282b1d62e1c2941a6f664a63654e02dac77a5ec8fc995301dda69cd716aff1721783f076997ef50c238431d882473bbd7ec4e3138c7f1604d4941165c0cf58f481e2fb47eb6fff3ba64fc59d53da4dfb16d75f3bda658f024d06d292bb6ea46773147e8d792fb1cc331fbb3f7b123fd971a90e1c0201e37b33fe17469c7467b1e3a56f2441e8da8b51b4b60e946fe9cfa4ad03348e10798d27e")
	value, _ := hex.DecodeString("650001d1da5796ecdd501ed8ea4eb52fc0440d1aa78c9fbb626ae9f815d06973a699b013325cbd76785de45d6e2ca393")
	ring := Unwrap(wrapped, Key{1})
	if ring == nil {
		t.Fatal("the keyring does not unwrap")
	}
	if got, _ := ring.Decrypt(value); string(got) != "value" {
		t.Errorf("got %q", got)
	}
	if got := hex.EncodeToString(ring.EncryptName("name")); got != "e9f9bd7bb909956dc55cb701cac7307ae2bbf92620e89cf080bef6d39df0bbf9afce3e27094d0cfec1158ecb" {
		t.Errorf("got %s", got)
	}
}

func TestAKeyFileAsPeopleSaveIt(t *testing.T) {
	want := []Key{newKey(), newKey()}
	clean := base64.StdEncoding.EncodeToString(want[0][:]) + "\n" + hex.EncodeToString(want[1][:]) + "\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, content := range []string{
		clean, utf16, "\ufeff" + clean, strings.TrimSpace(clean),
		strings.ReplaceAll(clean, "\n", " \r\n\r\n"), "# ours\n" + strings.ReplaceAll(clean, "\n", " # since May\n"),
	} {
		if got, err := parseKeys([]byte(content)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: %v", content, err)
		}
	}
	for content, problem := range map[string]string{
		"":                                  "it has no key",
		"hunter2":                           "line 1 is not 32 bytes",
		clean + "c2hvcnQ=":                  "line 3 is not 32 bytes",
		strings.ReplaceAll(clean, "\n", ""): "line 1 is not 32 bytes",
	} {
		if _, err := parseKeys([]byte(content)); err == nil || !strings.HasPrefix(err.Error(), problem) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func FuzzParseKeys(f *testing.F) {
	f.Add([]byte("# a\n" + strings.Repeat("ab", keyBytes)))
	f.Fuzz(func(t *testing.T, content []byte) {
		if keys, err := parseKeys(content); (err == nil) != (len(keys) > 0) {
			t.Errorf("got %d keys and %v", len(keys), err)
		}
	})
}

func FuzzDecrypt(f *testing.F) {
	ring := NewKeyring()
	f.Add(NewKeyring().Encrypt([]byte("another store's")))
	f.Fuzz(func(t *testing.T, value []byte) {
		if _, ok := ring.Decrypt(value); ok && value != nil {
			t.Errorf("%x passed", value)
		}
		if got, ok := ring.Decrypt(ring.Encrypt(value)); !ok || !bytes.Equal(got, value) {
			t.Errorf("%x became %x", value, got)
		}
	})
}
