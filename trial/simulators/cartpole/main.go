// Command cartpole is a simulator: a pole hinged on a cart, to be balanced by pushing the cart.
// Its score is the seconds for which the pole stayed above the horizontal.
package main

import (
	"math"
	"time"

	"github.com/plimsoll-sandbox/plimsoll/trial/sim"
)

const (
	tick     = 10 * time.Millisecond
	substeps = 10
	dt       = 0.001
	gravity  = 9.81
)

func main() {}

func init() {
	state := []string{"x", "v", "theta", "omega"}
	sim.Register(sim.Spec{
		Parameters: []sim.Parameter{
			{Name: "x"},
			{Name: "v"},
			{Name: "theta", Default: 0.2},
			{Name: "omega"},
			{Name: "cart_mass", Default: 1},
			{Name: "pole_mass", Default: 0.1},
			{Name: "half_length", Default: 0.5},
			{Name: "max_force", Default: 20},
			{Name: "ticks", Default: 2000},
		},
		State: state, Observation: state, Action: []string{"force"}, Tick: tick,
	}, start)
}

type cartPole struct {
	x, v, theta, omega           float64
	cart, pole, length, maxForce float64
	ticks                        int
}

func start(p []float64) (sim.Plant, int) {
	c, ticks := &cartPole{x: p[0], v: p[1], theta: p[2], omega: p[3], cart: p[4], pole: p[5], length: p[6], maxForce: p[7]}, p[8]
	if !c.upright() || min(c.cart, c.pole, c.length, c.maxForce) <= 0 || ticks != math.Trunc(ticks) || math.Abs(ticks) > math.MaxInt32 {
		return nil, 0
	}
	return c, int(ticks)
}

func (c *cartPole) upright() bool { return math.Abs(c.theta) <= math.Pi/2 }

func (c *cartPole) Read(state, observation []float64) float64 {
	copy(state, []float64{c.x, c.v, c.theta, c.omega})
	copy(observation, state)
	return (time.Duration(c.ticks) * tick).Seconds()
}

// Step is explicit Euler. The order of the operations is part of every fingerprint. WebAssembly
// has no fused multiply-add, so it gives the same bits on every machine.
func (c *cartPole) Step(action []float64) bool {
	force := max(-c.maxForce, min(c.maxForce, action[0]))
	m, l, total := c.pole, c.length, c.cart+c.pole
	for range substeps {
		sin, cos := sinCos(c.theta)
		q := (force + m*l*c.omega*c.omega*sin) / total
		alpha := (gravity*sin - cos*q) / (l * (4.0/3 - m*cos*cos/total))
		a := q - m*l*alpha*cos/total
		c.x, c.v, c.theta, c.omega = c.x+dt*c.v, c.v+dt*a, c.theta+dt*c.omega, c.omega+dt*alpha
	}
	c.ticks++
	return c.upright()
}
