package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/bench/internal/rig"
	"github.com/plimsoll-sandbox/plimsoll/internal/base/wait"
	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

const (
	callerCount = 16
	queueLength = 4
	// lateCallers go on in overtime. More would only keep each other waiting on a slow machine.
	lateCallers = 4
	// patience is the most that any one wait may take. It tells a hang from a busy machine.
	patience = 3 * time.Minute
)

// A soak is one daemon's trial.
type soak struct {
	length time.Duration
	seed   uint64
	tier   sandbox.Isolation
	env    []string
	acts   []act
	// engine is nil on wasm.
	engine *engine

	daemon *rig.Daemon
	// alive ends with the daemon, and is for the steps that no cancel may cut short.
	alive   context.Context
	callers []*caller
	tally   tally
}

func newSoak(name string, length time.Duration, seed uint64) (s *soak, err error) {
	// Low limits are cheap to reach, so they are reached often.
	s = &soak{length: length, seed: seed, env: []string{
		rig.WithMetrics, fmt.Sprint("PLIMSOLL_QUEUE_LENGTH=", queueLength), "PLIMSOLL_MAX_FILE_BYTES=4MiB",
	}}
	switch name {
	case "wasm":
		s.tier, s.acts = sandbox.IsolationProcess, commonActs
		s.env = append(s.env, "PLIMSOLL_MAX_MEMORY_BYTES=64MiB", "PLIMSOLL_SLEEP_AFTER=1s")
	case "runsc":
		s.tier, s.acts = sandbox.IsolationKernel, slices.Concat(commonActs, boxActs)
		s.env = append(s.env, "SANDBOX_PROVIDER=docker", "SANDBOX_DOCKER_RUNTIME=runsc", fmt.Sprint("PLIMSOLL_POOL_SIZE=", poolSize),
			"PLIMSOLL_MAX_MEMORY_BYTES=384MiB", "PLIMSOLL_MAX_DISK_BYTES=32MiB", "PLIMSOLL_MAX_PROCESSES=64", "PLIMSOLL_PAUSE_AFTER=5s")
		s.engine, err = newEngine()
	default:
		err = fmt.Errorf("%q is neither wasm nor runsc", name)
	}
	return s, err
}

func (s *soak) run(ctx context.Context) (err error) {
	if err := s.engine.noteOthers(ctx); err != nil {
		return err
	}
	// A signal must not kill the daemon before it has removed its boxes.
	lasting := context.WithoutCancel(ctx)
	if s.daemon, err = rig.Start(lasting, callerCount, s.env...); err != nil {
		return err
	}
	for i, c := range s.daemon.Clients {
		s.callers = append(s.callers, &caller{soak: s, client: c, token: s.daemon.Tokens[i], random: rand.New(rand.NewPCG(s.seed, uint64(i)))})
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var died context.CancelFunc
	s.alive, died = context.WithCancel(lasting)
	go func() {
		defer died()
		<-s.daemon.Exited
		cancel(errors.New("the daemon ended by itself"))
	}()

	err = errors.Join(s.exercise(ctx), s.tally.failure())
	if stopErr := s.daemon.Stop(); stopErr != nil {
		err = errors.Join(err, fmt.Errorf("the daemon's exit: %w", stopErr))
	}
	if left, listErr := s.engine.containers(lasting); left > 0 || listErr != nil {
		err = errors.Join(err, listErr, fmt.Errorf("%d containers outlived the daemon", left))
	}
	warnings, panicked := s.daemon.Warnings()
	if panicked {
		err = errors.Join(err, errors.New("the daemon panicked"))
	}
	if err != nil && len(warnings) > 0 {
		fmt.Printf("The daemon's log:\n%s\n", strings.Join(warnings, "\n"))
	}
	return err
}

func (s *soak) exercise(ctx context.Context) error {
	s.mix(ctx, min(s.length/5, 30*time.Second), nil)
	before, err := s.baseline(ctx)
	if err != nil {
		return fmt.Errorf("after the warm-up: %w", err)
	}
	s.tally.restart()

	var background sync.WaitGroup
	background.Go(func() { s.callers[0].perform(ctx, abandoning) })
	restarted := make(chan struct{})
	go func() {
		defer close(restarted)
		if s.engine != nil && wait.For(ctx, s.length/2) {
			s.tally.fail("restarting the engine", s.engine.restart(ctx))
		}
	}()
	s.mix(ctx, s.length, restarted)
	background.Wait()
	s.tally.print(s.acts)

	after, err := s.settle(ctx, func(now usage) error { return leaks(before, now, s.slack()) })
	if after != (usage{}) {
		printUsage(before, after)
	}
	if lacking := s.tally.lacking(s.acts); len(lacking) > 0 && ctx.Err() == nil {
		err = errors.Join(err, fmt.Errorf("too few answers to prove anything, of: %s", names(lacking)))
	}
	return err
}

// mix lets the callers loose, and ends with no session open. Unless it is the warm-up, which has
// no restarted, it goes on until the engine is back and a slow machine has done enough of each act.
func (s *soak) mix(ctx context.Context, length time.Duration, restarted <-chan struct{}) {
	end := time.Now().Add(length)
	var all sync.WaitGroup
	for i, c := range s.callers {
		all.Go(func() {
			defer c.closeSession()
			for ctx.Err() == nil && time.Now().Before(end) {
				c.perform(ctx, pick(c.random, s.acts))
			}
			if restarted == nil {
				return
			}
			<-restarted
			going := func() bool { return ctx.Err() == nil && time.Since(end) < patience }
			// The session's last word shows that it came through everything, the restart included.
			// It also shows that there is still room, since until here no refusal for capacity is a failure.
			for !c.perform(ctx, counting) && ctx.Err() == nil {
				if !going() {
					c.tally.note("the last word", errors.New("no cell was admitted after the mix"))
					break
				}
			}
			for lacking := s.tally.lacking(s.acts); i < lateCallers && len(lacking) > 0 && going(); lacking = s.tally.lacking(s.acts) {
				c.perform(ctx, pick(c.random, lacking))
			}
		})
	}
	all.Wait()
}
