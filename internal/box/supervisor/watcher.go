//go:build linux

package supervisor

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

const (
	fileEvents   = unix.IN_OPEN | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE
	folderEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB
)

// A watcher knows which inodes may have changed, without trusting their times: those can be
// set back, are coarse, and miss writes through a mapping. inotify misses such writes too, but
// they need a file that was opened for writing, which has either been closed or is still held.
// Whatever the watcher cannot tell counts as changed.
type watcher struct {
	root string
	// fd is negative if the kernel had no inotify instance left.
	fd int
	// touched has the watches with an event since the last scan, other than an opening.
	touched map[int]bool
	opened  bool
	// held has the inodes that an interpreter can write without opening anything, and
	// wasHeld those of the look before.
	held, wasHeld map[uint64]bool
	// blind is set if the next scan can rule out nothing, and unwatched if some entry has no watch.
	blind, heldUnknown, unwatched bool

	buffer [16 << 10]byte
}

func newWatcher(root string) *watcher {
	w := &watcher{root: root, touched: map[int]bool{}}
	w.fd, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return w
}

// watch returns a negative number if it cannot.
func (w *watcher) watch(name string, events uint32) int {
	id, _ := unix.InotifyAddWatch(w.fd, w.root+"/"+name, events|unix.IN_DONT_FOLLOW)
	return id
}

func (w *watcher) drain(ignored uint32) {
	for w.fd >= 0 {
		n, err := unix.Read(w.fd, w.buffer[:])
		if n <= 0 {
			w.blind = w.blind || !errors.Is(err, unix.EAGAIN)
			return
		}
		for events := w.buffer[:n]; len(events) >= unix.SizeofInotifyEvent; {
			id, mask := int(int32(binary.NativeEndian.Uint32(events))), binary.NativeEndian.Uint32(events[4:])&^(ignored|unix.IN_ISDIR)
			switch {
			case mask&unix.IN_Q_OVERFLOW != 0:
				w.blind = true
			case mask == unix.IN_OPEN:
				w.opened = true
			case mask != 0:
				w.touched[id] = true
			}
			events = events[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(events[12:]):]
		}
	}
}

func (w *watcher) doubtful() bool {
	return w.blind || w.heldUnknown || w.unwatched || len(w.touched)+len(w.held)+len(w.wasHeld) > 0
}

// quiet reports, in one system call, that no file has been changed or even opened.
func (w *watcher) quiet() bool {
	w.drain(0)
	return !w.opened && !w.doubtful()
}

// suspect takes the inodes that the interpreters now hold, and reports whether a scan is needed.
// If those are not known, every file is suspect.
func (w *watcher) suspect(held []uint64, known bool) bool {
	w.blind = w.blind || w.heldUnknown || !known
	w.heldUnknown = !known
	w.opened = false
	w.wasHeld = w.held
	w.held = map[uint64]bool{}
	for _, inode := range held {
		w.held[inode] = true
	}
	return w.doubtful()
}

func (w *watcher) stale(n *node) bool {
	return w.blind || n.watch < 0 || w.touched[n.watch] || w.held[n.inode] || w.wasHeld[n.inode]
}

// scanned forgets the events that a scan has dealt with, and those that it caused.
func (w *watcher) scanned(caused uint32, unwatched bool) {
	clear(w.touched)
	w.blind, w.wasHeld, w.unwatched = false, nil, unwatched
	w.drain(caused)
}
