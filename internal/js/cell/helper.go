package cell

// This file is the main program of a helper process. It reads jobs from stdin and writes answers to
// stdout, both as JSON. preparer.go has the parent's side.

import (
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// helperVariable is set in the environment of a process that should run as a helper.
	helperVariable = "PLIMSOLL_PARSER_PROCESS"
	helperMemory   = 512 << 20
	helperStack    = 32 << 20

	// These exit codes mean that the source was too much for the parser.
	exitCrashed     = 2 // Go exits with 2 after a panic or a stack overflow.
	exitOutOfMemory = 3
)

// A job asks a helper to prepare one cell, or one module that a cell imports. Typed is true for TypeScript.
type job struct {
	Source string
	Typed  bool
	Module bool
}

// An answer is a helper's reply to a job: either a script or an error.
type answer struct {
	Script string
	Error  *SyntaxError
}

// init takes over the process if it is a helper. A helper never reaches main, so a program that embeds
// this package needs no hook of its own.
func init() {
	if os.Getenv(helperVariable) != "" {
		serve()
	}
}

// serve answers jobs until stdin closes. It never returns.
func serve() {
	signal.Ignore(os.Interrupt) // Ctrl-C at a terminal is for the parent.
	// If memory runs out, Linux should end this process and spare its parent.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	debug.SetMaxStack(helperStack)
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(helperMemory * 3 / 4)

	jobs := make(chan job)
	go func() {
		// Reading has its own goroutine so that the helper exits as soon as its parent does,
		// even in the middle of a job.
		in := json.NewDecoder(os.Stdin)
		for {
			var j job
			if in.Decode(&j) != nil {
				os.Exit(0)
			}
			jobs <- j
		}
	}()
	out := json.NewEncoder(os.Stdout)
	out.SetEscapeHTML(false)
	for {
		answered := make(chan answer)
		j := <-jobs
		// The main goroutine is locked to its thread during init, which would slow the work.
		go func() { answered <- work(j) }()
		if out.Encode(awaitWithinMemory(answered)) != nil {
			os.Exit(0)
		}
	}
}

func work(j job) answer {
	convert := prepare
	if j.Module {
		convert = toCommonJS
	}
	script, err := convert(j.Source, j.Typed)
	failure, ok := errors.AsType[*SyntaxError](err)
	if err != nil && !ok {
		failure = &SyntaxError{Message: err.Error()}
	}
	return answer{script, failure}
}

// awaitWithinMemory waits for the answer, and exits if the process outgrows helperMemory first. Go's
// own memory limit is soft, and would not stop it.
func awaitWithinMemory(answered <-chan answer) answer {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for {
		select {
		case a := <-answered:
			return a
		case <-time.After(10 * time.Millisecond):
			metrics.Read(samples)
			total, released := samples[0].Value.Uint64(), samples[1].Value.Uint64()
			if total-released > helperMemory {
				os.Exit(exitOutOfMemory)
			}
		}
	}
}
