// Package machine measures the host, for defaults that should fit it.
package machine

import (
	"os"
	"strconv"
	"strings"
)

const assumedMemory = 8 << 30

// MemoryBytes is the memory that this process may use: the machine's, or its
// container's if that is less. Where neither can be read it assumes 8 GiB.
func MemoryBytes() int64 {
	total := int64(assumedMemory)
	if kibibytes, ok := numberIn("/proc/meminfo", "MemTotal:"); ok {
		total = kibibytes << 10
	}
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		if limit, ok := numberIn(path, ""); ok {
			total = min(total, limit)
		}
	}
	return total
}

// numberIn reads the number that follows prefix at the start of a file.
func numberIn(path, prefix string) (int64, bool) {
	content, _ := os.ReadFile(path)
	for word := range strings.FieldsSeq(strings.TrimPrefix(string(content), prefix)) {
		n, err := strconv.ParseInt(word, 10, 64)
		return n, err == nil
	}
	return 0, false
}
