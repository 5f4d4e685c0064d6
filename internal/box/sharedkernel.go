package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// A kernel counts every process that it starts, in whatever namespace. So forks that one box makes
// show in another's count if and only if the two share a kernel. A boot ID would not do: machines
// that were restored from one snapshot have the same.
const (
	forks     = 400
	readCount = "grep '^processes ' /proc/stat"
)

// A counter reads how many processes one kernel has started.
type counter func() (int64, error)

// parseCount finds the count in the text of /proc/stat. It returns zero if there is none.
func parseCount(stat string, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(stat) {
		if number, ok := strings.CutPrefix(strings.TrimSpace(line), "processes "); ok {
			return strconv.ParseInt(number, 10, 64)
		}
	}
	return 0, nil
}

// SharedKernel says why a box is not known to have a kernel of its own, or returns "" if it is.
// It watches one box's forks from another box and from this process. The provider must put
// those boxes on one host, or have other evidence that neither runs on its host's kernel.
func (p *Pool) SharedKernel(ctx context.Context, proof *Proof) (why string, _ error) {
	switch {
	case proof.GVisor():
		return "its kernel is gVisor", nil
	case !proof.TrueProc:
		return "its /proc/stat is not the kernel's", nil
	}
	var pair [2]*instance
	for i := range pair {
		pair[i] = &instance{pool: p} // These do not count against MaxBoxes, which may be 1.
		if err := pair[i].connect(ctx); err != nil {
			return "", errors.Unwrap(err)
		}
		defer func() {
			if c, _ := pair[i].end(); c != nil {
				c.destroy()
			}
		}()
	}
	inBox := func(in sandbox.Instance) counter {
		return func() (int64, error) { return parseCount(output(ctx, in, shell(readCount))) }
	}
	fork := func() error {
		_, err := output(ctx, pair[0], shell(fmt.Sprintf("i=0; while [ $i -lt %d ]; do (:); i=$((i+1)); done", forks)))
		return err
	}
	here := func() (int64, error) {
		stat, _ := os.ReadFile("/proc/stat") // A host without this file is not the Linux that a box runs on.
		return parseCount(string(stat), nil)
	}
	return watchForks(fork, inBox(pair[0]), inBox(pair[1]), here)
}

// watchForks compares how far three counters rise while one box forks: the box's own, another box's,
// and this host's. A shared kernel's count always rises by that much. A separate but busy kernel's can
// do so by chance, so it gets three tries.
func watchForks(fork func() error, own, other, here counter) (why string, _ error) {
	for range 3 {
		var rise [3]int64
		// The first read stores each count, and the second leaves the difference.
		read := func() error {
			for i, counter := range []counter{own, other, here} {
				n, err := counter()
				rise[i] = n - rise[i]
				if err != nil {
					return err
				}
			}
			return nil
		}
		for _, step := range []func() error{read, fork, read} {
			if err := step(); err != nil {
				return "", fmt.Errorf("counting a box's processes: %w", err)
			}
		}
		switch {
		case rise[0] < forks:
			return "its kernel does not count processes", nil
		case rise[1] >= forks:
			why = "its forks show in another box"
		case rise[2] >= forks:
			why = "its forks show on the daemon's host"
		default:
			return "", nil
		}
	}
	return why, nil
}

// OwnKernelFact is the line of evidence to give when [Pool.SharedKernel] found no sign of sharing.
const OwnKernelFact = "its kernel is not gVisor, and counts its forks, which neither another box nor the daemon's host sees"
