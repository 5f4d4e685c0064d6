// Package cafile reads the certificate authorities that a setting tells a program to trust.
package cafile

import (
	"crypto/x509"
	"fmt"
	"os"
)

// Read reads a PEM file of trusted certificates. For an empty path it returns nil, which means the system's roots.
func Read(path string) (roots *x509.CertPool, _ error) {
	if path == "" {
		return roots, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots = x509.NewCertPool()
	if !roots.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s has no PEM certificate", path)
	}
	return roots, nil
}
