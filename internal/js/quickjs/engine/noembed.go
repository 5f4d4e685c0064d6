//go:build !embedengine

package engine

var embedded []byte
