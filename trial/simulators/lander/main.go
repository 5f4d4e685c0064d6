// Command lander is a simulator: a craft to be set down gently on a pad, in a wind. The controller
// is told where it is, but not its speed, its mass or the wind. Its score is the fuel left after a
// safe landing, in kilograms, and otherwise zero.
package main

import (
	"math"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/trial/sim"
)

const (
	dt           = 0.05
	gravity      = 3.71
	mainThrust   = 8000 // N
	sideThrust   = 1500
	exhaustSpeed = 2500 // m/s
	drag         = 30   // N for each m/s through the air

	padRadius    = 3
	maxTouchdown = 1.5 // m/s, each way
)

func main() {}

func init() {
	sim.Register(sim.Spec{
		Parameters: []sim.Parameter{
			{Name: "x", Default: -30},
			{Name: "y", Default: 100},
			{Name: "vx"},
			{Name: "vy", Default: -5},
			{Name: "fuel", Default: 100},
			{Name: "dry_mass", Default: 900},
			{Name: "pad_x"},
			{Name: "wind"},
			{Name: "ticks", Default: 1200},
		},
		State:       []string{"x", "y", "vx", "vy", "fuel"},
		Observation: []string{"offset", "altitude", "fuel"},
		Action:      []string{"main", "side"},
		Tick:        dt * 1000 * time.Millisecond,
	}, start)
}

type lander struct {
	x, y, vx, vy, fuel float64
	dryMass, pad, wind float64
	ticksLeft          int
	landed             bool
}

func start(p []float64) (sim.Plant, int) {
	l, ticks := &lander{x: p[0], y: p[1], vx: p[2], vy: p[3], fuel: p[4], dryMass: p[5], pad: p[6], wind: p[7]}, p[8]
	if l.y <= 0 || l.fuel < 0 || l.dryMass < 1 || ticks != math.Trunc(ticks) || math.Abs(ticks) > math.MaxInt32 {
		return nil, 0
	}
	l.ticksLeft = int(ticks)
	return l, l.ticksLeft
}

func (l *lander) Read(state, observation []float64) float64 {
	copy(state, []float64{l.x, l.y, l.vx, l.vy, l.fuel})
	copy(observation, []float64{l.x - l.pad, l.y, l.fuel})
	if l.landed {
		return l.fuel
	}
	return 0
}

// Step fails on a crash, and if the craft is still flying at the last tick. Once down, it stays down.
func (l *lander) Step(action []float64) bool {
	if l.landed {
		return true
	}
	up, across := mainThrust*max(0, min(1, action[0])), sideThrust*max(-1, min(1, action[1]))
	burnt := (up + math.Abs(across)) / exhaustSpeed * dt
	if burnt > l.fuel {
		up, across, burnt = up*l.fuel/burnt, across*l.fuel/burnt, l.fuel
	}
	mass := l.dryMass + l.fuel
	l.vx += dt * (across + drag*(l.wind-l.vx)) / mass
	l.vy += dt * ((up-drag*l.vy)/mass - gravity)
	l.x, l.y, l.fuel = l.x+dt*l.vx, l.y+dt*l.vy, l.fuel-burnt
	if l.ticksLeft--; l.y > 0 {
		return l.ticksLeft > 0
	}
	l.landed = math.Abs(l.x-l.pad) <= padRadius && max(math.Abs(l.vx), -l.vy) <= maxTouchdown
	l.y, l.vx, l.vy = 0, 0, 0
	return l.landed
}
