//go:build linux

package supervisor

import (
	"os"
	"strings"
)

// readFields reads the first value of each line of a file in the form of /proc/meminfo.
func readFields(path string) map[string]string {
	content, _ := os.ReadFile(path)
	fields := map[string]string{}
	for line := range strings.Lines(string(content)) {
		if words := strings.Fields(line); len(words) > 1 {
			fields[strings.TrimSuffix(words[0], ":")] = words[1]
		}
	}
	return fields
}
