// Package size reads and writes amounts of bytes as people do.
package size

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Format writes n in the largest binary unit that divides it.
func Format(n int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if scale := int64(1) << (30 - 10*i); n != 0 && n%scale == 0 {
			return fmt.Sprintf("%d %s", n/scale, unit)
		}
	}
	return fmt.Sprintf("%d bytes", n)
}

// units has the bytes in each unit. A bare K, M or G is binary, as it is for Docker.
var units = map[string]float64{
	"": 1, "b": 1, "bytes": 1,
	"k": 1 << 10, "ki": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mi": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gi": 1 << 30, "gib": 1 << 30, "gb": 1e9,
}

// Parse reads a positive size such as "4096", "64 KiB" or "1.5GB".
func Parse(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	// An unknown unit makes n zero, which is refused below.
	n *= units[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || n < 1 || n > 1<<50 {
		return 0, fmt.Errorf("%q is not a size: write it like 512KiB, 64MiB or 1GiB", text)
	}
	return int64(math.Round(n)), nil
}
