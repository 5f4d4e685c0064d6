package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
)

// durable measures sessions with the store on, so each answer waits for the disk.
func durable(ctx context.Context, r *report) {
	durableCells(ctx, r)
	sleepers(ctx, r)
	if !r.hasDocker() {
		return
	}
	for _, name := range []string{"runc", "runsc"} {
		durableBox(ctx, r, name)
	}
}

func (d *daemon) sessionWith(ctx context.Context, code string) *client.Session {
	session := must(d.a.OpenSession(ctx, client.SessionOptions{}))
	succeed(ctx, session, js(code))()
	return session
}

func durableCells(ctx context.Context, r *report) {
	d := startDaemon(ctx)
	defer d.stop()
	small := d.sessionWith(ctx, smallState)
	calls := medians(2000, succeed(ctx, small, js(hello)), func() { must(d.a.Describe(ctx)) })
	r.ratio("Warm cell, wasm", calls[0], "`Describe`", calls[1], 8)

	probe := must(os.Create(filepath.Join(d.Dir, "probe")))
	defer probe.Close()
	r.row("This disk: 4 KiB written and flushed", ms(medians(200, func() {
		must(probe.WriteAt(make([]byte, 4096), 0))
		must(0, probe.Sync())
	})[0]), "", "", true)

	small = d.sessionWith(ctx, smallState)
	r.within("Forking a small session", medians(300, func() { must(small.Fork(ctx, "")) })[0], 5*time.Millisecond)

	if runtime.GOOS != "linux" {
		r.row("Bytes written: not measured, as that needs Linux", "", "", "", true)
		return
	}
	// This is a mean, so that compaction and checkpoints count.
	perCell := func(session *client.Session) int {
		const cells = 500
		before := d.written()
		for range cells {
			succeed(ctx, session, js("rows[0].n++"))()
		}
		return (d.written() - before) / cells >> 10
	}
	// Random numbers do not compress.
	large := d.sessionWith(ctx, smallState+"; const heap = Array.from({ length: 50 }, () => new Float64Array(1 << 17).map(Math.random))")
	ours, beside := perCell(large), perCell(small)
	r.row("Written by a tiny cell, with a 50 MiB heap", fmt.Sprintf("%d KiB", ours), fmt.Sprintf("in a small session: %d KiB", beside), "≤ 2×", ours <= 2*beside)
}

// written is all that the process has passed to the kernel to write, its answers included.
func (d *daemon) written() (bytes int) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/io", d.Cmd.Process.Pid)))), "wchar:")
	must(fmt.Sscan(rest, &bytes))
	return bytes
}

func sleepers(ctx context.Context, r *report) {
	const count, clients = 10_000, 4
	d := startDaemon(ctx, "PLIMSOLL_SLEEP_AFTER=100ms")
	defer d.stop()
	all := make([]*client.Session, count)
	var opening sync.WaitGroup
	for share := range slices.Chunk(all, count/clients) {
		opening.Go(func() {
			for i := range share {
				share[i] = d.sessionWith(ctx, smallState)
			}
		})
	}
	opening.Wait()
	time.Sleep(time.Second)
	var total int64
	for _, path := range must(filepath.Glob(d.Dir + "/state/*")) {
		total += must(os.Stat(path)).Size()
	}
	each := float64(total) / count / 1024
	r.row(fmt.Sprintf("Disk for a small sleeping session, of %d", count), fmt.Sprintf("%.1f KiB", each), "", "≤ 32 KiB", each <= 32)
	r.within("Waking one of them, with its cell", medians(500, func() {
		succeed(ctx, all[0], js("rows.length"))()
		all = all[1:]
	})[0], 5*time.Millisecond)
}

func durableBox(ctx context.Context, r *report, runtime string) {
	kept := docker(ctx, append(dockerRun(runtime), "--detach", image, "sleep", "3600")...)
	defer docker(ctx, "kill", kept)
	d := startDaemon(ctx, "SANDBOX_PROVIDER=docker", "SANDBOX_DOCKER_RUNTIME="+runtime, "PLIMSOLL_POOL_SIZE=0")
	defer d.stop()
	cell := medians(500, succeed(ctx, d.sessionWith(ctx, smallState), js(hello)))[0]
	exec := medians(7, func() { docker(ctx, append([]string{"exec", kept}, nodeHello...)...) })[0]
	r.ratio("Warm cell, "+runtime, cell, "`docker exec`", exec, 1.0/40)

	// After a cell that opens any file, the supervisor must find out which ones the interpreters still hold.
	const note = "const fs = require('fs'); fs.writeFileSync('note', 'a');"
	none := d.sessionWith(ctx, note)
	large := d.sessionWith(ctx, note+"fs.writeFileSync('large', Buffer.alloc(50 << 20, 1))")
	for _, c := range [][2]string{{"Warm cell", hello}, {"Warm cell that reads a small file", "fs.readFileSync('note').length"}} {
		beside := medians(300, succeed(ctx, large, js(c[1])), succeed(ctx, none, js(c[1])))
		r.ratio(c[0]+", beside a closed 50 MiB file, "+runtime, beside[0], "beside none", beside[1], 2)
	}
}
