package main

import (
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/client"
	"github.com/plimsoll-sandbox/plimsoll/internal/dev/cgroup"
	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

// in2GiB starts a daemon with default settings under that limit.
func in2GiB(t *testing.T) *Daemon {
	group, err := cgroup.New(2 << 30)
	if err != nil {
		Skip(t, err.Error())
	}
	t.Cleanup(func() { Must(0, group.Remove()) })
	d := NewDaemon(t)
	d.Cgroup = group
	d.Start()
	return d
}

// noise makes data an array of so many MiB that neither compresses nor has a page of zeros.
func noise(mib int) string {
	return fmt.Sprintf(`var data = new Uint8Array(%d << 20);
for (let at = 0; at < 1 << 20; at += 65536) crypto.getRandomValues(data.subarray(at, at + 65536));
for (let at = 1 << 20; at < data.length; at += 1 << 20) data.copyWithin(at, 0, 1 << 20);`, mib)
}

func patiently(code string) sandbox.Request {
	req := JS(code + "; 0")
	req.Timeout = 5 * time.Minute
	return req
}

func TestOneLargeValuePeaksUnder600MiB(t *testing.T) {
	for name, cells := range map[string][]string{
		"an array":                   {noise(200), "data[0] = 1", "data.fill(7)", "data[0] = 1"},
		"a file":                     {noise(200) + "require('fs').writeFileSync('a', data); data = null"},
		"a file that is appended to": {noise(10) + "for (let i = 0; i < 19; i++) require('fs').appendFileSync('a', data)", "require('fs').appendFileSync('a', data)"},
	} {
		t.Run(name, func(t *testing.T) {
			d := in2GiB(t)
			session := open(t, d, "k")
			for _, code := range cells {
				if res := Must(session.Run(t.Context(), patiently(code))); res.Outcome != sandbox.OutcomeOK {
					t.Fatal(res.Outcome, res.Error)
				}
			}
			peak := Must(cgroup.PeakBytes(d.PID())) >> 20
			if t.Logf("the peak was %d MiB", peak); peak >= 600 {
				t.Error("that is too much")
			}
		})
	}
}

func TestNoMixWithinTheLimitsKillsTheDaemon(t *testing.T) {
	d := in2GiB(t)
	c := Must(client.New(client.Config{URL: d.URL, Token: DaemonToken, Reconnect: -1}))
	upload := make([]byte, 32<<20)
	rand.Read(upload)
	requests := []sandbox.Request{
		patiently(noise(120) + "for (const name of ['a', 'b']) require('fs').writeFileSync(name, data)"),
		patiently("var list = []; while (list.length < 200) list.push(new Uint8Array(1 << 20).fill(1))"),
		patiently("display(new Uint8Array(30 << 20).fill(1), 'application/octet-stream'); console.log('x'.repeat(60 << 20))"),
		{FilesOnly: true, Files: []sandbox.File{{Path: "upload", Content: upload}}},
	}
	var all sync.WaitGroup
	var served atomic.Int32
	for i := range 24 {
		session := Must(c.OpenSession(t.Context(), client.SessionOptions{User: fmt.Sprint(i % 9)}))
		all.Go(func() {
			res, err := session.Run(t.Context(), requests[i%len(requests)])
			if err != nil {
				Refused(t, err, sandbox.ReasonCapacity, "")
			} else if served.Add(1); res.Outcome != sandbox.OutcomeOK {
				t.Errorf("request %d gave %s: %+v", i, res.Outcome, res.Error)
			}
		})
	}
	all.Wait()
	t.Logf("%d were served, with a peak of %d MiB", served.Load(), Must(cgroup.PeakBytes(d.PID()))>>20)
	if Value(t, open(t, d, "after"), "1"); served.Load() < 6 {
		t.Error("too few were served to fill the memory")
	}
}
