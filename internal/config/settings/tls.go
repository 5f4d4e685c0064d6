package settings

import (
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/url"
	"path/filepath"
	"strings"

	"golang.org/x/net/idna"
)

// HasTLS reports whether the daemon serves TLS, with a certificate from files or by ACME.
func (s *Settings) HasTLS() bool { return s.TLSCert != "" || s.ACME.Domain != "" }

// ListenAddr returns PLIMSOLL_ADDR, or its default. An ACME authority connects only to port 443.
func (s *Settings) ListenAddr() string {
	switch {
	case s.Addr != "":
		return s.Addr
	case s.ACME.Domain != "":
		return ":443"
	default:
		return "127.0.0.1:8750"
	}
}

// ACMEFolder returns the folder of the ACME account's key and of the certificates.
func (s *Settings) ACMEFolder() (string, error) {
	dir, err := s.StateFolder()
	return filepath.Join(dir, "acme"), err
}

// checkTLS finds the settings for TLS that do not go together.
func (s *Settings) checkTLS() error {
	switch {
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("PLIMSOLL_TLS_CERT and PLIMSOLL_TLS_KEY must be set together")
	case s.TLSCert != "" && s.ACME.Domain != "":
		return errors.New("PLIMSOLL_TLS_CERT and PLIMSOLL_ACME_DOMAIN each give a certificate: leave one of them empty")
	default:
		return nil
	}
}

// ParseDomain returns a DNS name as a certificate has it: in lower-case ASCII, with no final dot.
func ParseDomain(text string) (string, error) {
	profile := idna.New(idna.MapForLookup(), idna.BidiRule(), idna.VerifyDNSLength(true))
	name, err := profile.ToASCII(strings.TrimSuffix(text, "."))
	if err != nil || strings.HasSuffix(name, ".") || net.ParseIP(name) != nil {
		return "", fmt.Errorf("%q is not a DNS name: write it like sandbox.example.com, with no https://, port or wildcard", text)
	}
	return name, nil
}

func parseEmail(text string) (string, error) {
	address, err := mail.ParseAddress(text)
	if err != nil || address.Address != text {
		return "", fmt.Errorf("%q is not an e-mail address: write it like ops@example.com", text)
	}
	return text, nil
}

func parseHTTPSURL(text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return "", fmt.Errorf("%q is not an https:// URL", text)
	}
	return text, nil
}
