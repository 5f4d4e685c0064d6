package cell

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
	helperVariable = "PLIMSOLL_PARSER_PROCESS"
	helperMemory   = 512 << 20
	helperStack    = 32 << 20

	exitCrashed     = 2 // As Go exits after a panic or a stack overflow.
	exitOutOfMemory = 3
)

type job struct {
	Source string
	Typed  bool
}

type answer struct {
	Script string
	Error  *SyntaxError
}

// A helper never reaches main, so a program that embeds this package needs no hook.
func init() {
	if os.Getenv(helperVariable) != "" {
		serve()
	}
}

func serve() {
	signal.Ignore(os.Interrupt) // Ctrl-C at a terminal is for the parent.
	debug.SetMaxStack(helperStack)
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(helperMemory * 3 / 4)

	jobs := make(chan job)
	go func() {
		// The pipe closes when the parent ends, even in the middle of a job.
		for in := json.NewDecoder(os.Stdin); ; {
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
		// This goroutine is locked to its thread during init, which would slow the work.
		go func() { answered <- work(j) }()
		if out.Encode(watchMemory(answered)) != nil {
			os.Exit(0)
		}
	}
}

func work(j job) answer {
	script, err := prepare(j.Source, j.Typed)
	failure, ok := errors.AsType[*SyntaxError](err)
	if err != nil && !ok {
		failure = &SyntaxError{Message: err.Error()}
	}
	return answer{script, failure}
}

func watchMemory(answered <-chan answer) answer {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	for {
		select {
		case a := <-answered:
			return a
		case <-time.After(10 * time.Millisecond):
			if metrics.Read(samples); samples[0].Value.Uint64()-samples[1].Value.Uint64() > helperMemory {
				os.Exit(exitOutOfMemory)
			}
		}
	}
}
