package settings

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnInstallationsSettings(t *testing.T) {
	root := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := FromInstallation(root); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal("an empty root gave", err)
	}

	t.Setenv("PLIMSOLL_ADDR", ":1")
	write(OperatorFile, "PLIMSOLL_STATE_DIR='/my state'\nPLIMSOLL_ACME_DOMAIN=\n")
	if s, err := FromInstallation(root); err != nil || s.StateDir != "/my state" || s.Addr != "" {
		t.Errorf("the operator's file alone gave %+v, %v", s, err)
	}
	write(SetupFile, "PLIMSOLL_STATE_DIR=/state\nPLIMSOLL_CACHE_DIR=/cache\nPLIMSOLL_ACME_DOMAIN=example.com\n")
	if s, err := FromInstallation(root); err != nil || s.StateDir != "/my state" || s.CacheDir != "/cache" || s.HasTLS() {
		t.Errorf("both files gave %+v, %v", s, err)
	}

	for text, want := range map[string]string{
		"export A=1":                              "plimsoll.env: line 1",
		"PLIMSOLL_STATE_DIRR=/x":                  "did you mean PLIMSOLL_STATE_DIR",
		"PLIMSOLL_ACME_EMAIL=ops":                 "not an e-mail address",
		"PLIMSOLL_ACME_URL=http://":               "not an https:// URL",
		"PLIMSOLL_TLS_CERT=a\nPLIMSOLL_TLS_KEY=b": "each give a certificate",
	} {
		write(OperatorFile, text)
		if _, err := FromInstallation(root); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestDomains(t *testing.T) {
	for text, want := range map[string]string{
		"Sandbox.Example.com.": "sandbox.example.com",
		"bücher.example":       "xn--bcher-kva.example",
		"https://example.com":  "",
		"example.com:443":      "",
		"*.example.com":        "",
		"a..example.com":       "",
		"example.com..":        "",
		"a.example,b.example":  "",
		"example.com\nA=1":     "",
		"192.0.2.1":            "",
		"":                     "",
	} {
		if got, err := ParseDomain(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}
