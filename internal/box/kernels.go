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

// A count reads a kernel's count of processes.
type count func() (int64, error)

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
		pair[i] = &instance{pool: p} // Outside MaxBoxes, which may be 1.
		if err := pair[i].connect(ctx); err != nil {
			return "", errors.Unwrap(err)
		}
		defer func() {
			if c, _ := pair[i].end(); c != nil {
				c.destroy()
			}
		}()
	}
	inBox := func(in sandbox.Instance) count {
		return func() (int64, error) { return parseCount(output(ctx, in, shell(readCount))) }
	}
	fork := func() error {
		_, err := output(ctx, pair[0], shell(fmt.Sprintf("i=0; while [ $i -lt %d ]; do (:); i=$((i+1)); done", forks)))
		return err
	}
	here := func() (int64, error) {
		stat, _ := os.ReadFile("/proc/stat") // Without one, this is not the Linux that a box runs on.
		return parseCount(string(stat), nil)
	}
	return watchForks(fork, inBox(pair[0]), inBox(pair[1]), here)
}

// watchForks tries a few times, since a busy kernel of another's can rise as much by chance.
// A shared one always does.
func watchForks(fork func() error, own, other, here count) (why string, _ error) {
	for range 3 {
		var rise [3]int64
		read := func() error {
			for i, count := range []count{own, other, here} {
				n, err := count()
				if rise[i] = n - rise[i]; err != nil {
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

// OwnKernelFact is for a proof for which [Pool.SharedKernel] found nothing.
const OwnKernelFact = "its kernel is not gVisor, and counts its forks, which neither another box nor the daemon's host sees"
