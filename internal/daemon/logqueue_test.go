package daemon

import (
	"bufio"
	"io"
	"strings"
	"testing"
)

func TestAStalledLogReaderCostsOnlyLinesThatAreCounted(t *testing.T) {
	const lines = 3 * logQueueBytes >> 10
	line := strings.Repeat("a", 1023)
	reader, writer := io.Pipe()
	dropped := make(chan int, lines)
	q := newLogQueue(writer, func(n int) { dropped <- n })
	for range lines {
		_, _ = io.WriteString(q, line+"\n")
	}
	go func() {
		q.drain()
		_ = writer.Close()
	}()
	var read, lost int
	for scanner := bufio.NewScanner(reader); scanner.Scan(); read++ {
		if scanner.Text() != line {
			t.Fatal("a line is damaged")
		}
	}
	for len(dropped) > 0 {
		lost += <-dropped
	}
	if lost == 0 || read+lost != lines {
		t.Errorf("of %d lines, %d were read and %d counted as dropped", lines, read, lost)
	}
}
