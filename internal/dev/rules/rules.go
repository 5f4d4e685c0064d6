// Package rules has tests that hold the whole repository to its architecture and its style.
package rules
