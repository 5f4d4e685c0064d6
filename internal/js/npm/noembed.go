//go:build !embedengine

package npm

var embedded []byte
