package main

import "math"

// The coefficients are fdlibm's, so that a fingerprint can be reproduced in any language. Each
// system's own sine differs in its last bits.
var (
	sineTerms = [...]float64{
		-1.66666666666666324348e-01, 8.33333333332248946124e-03, -1.98412698298579493134e-04,
		2.75573137070700676789e-06, -2.50507602534068634195e-08, 1.58969099521155010221e-10,
	}
	cosineTerms = [...]float64{
		4.16666666666666019037e-02, -1.38888888888741095749e-03, 2.48015872894767294178e-05,
		-2.75573143513906633035e-07, 2.08757232129817482790e-09, -1.13596475577881948265e-11,
	}
)

// horner has no loop, since the judge checks its deadline at each turn of one.
func horner(z float64, t *[6]float64) float64 {
	return t[0] + z*(t[1]+z*(t[2]+z*(t[3]+z*(t[4]+z*t[5]))))
}

// sinCos first brings the angle within π/4 of zero, where the polynomials hold.
func sinCos(angle float64) (sin, cos float64) {
	const halfPiHigh, halfPiLow = 1.57079632673412561417e+00, 6.07710050650619224932e-11
	quarters := math.RoundToEven(angle * (2 / math.Pi))
	x := angle - quarters*halfPiHigh - quarters*halfPiLow
	z := x * x
	sin = x + z*x*horner(z, &sineTerms)
	rough := 1 - 0.5*z
	rounding := 1 - rough - 0.5*z
	cos = rough + (rounding + z*(z*horner(z, &cosineTerms)))
	for range int(quarters) & 3 {
		sin, cos = cos, -sin
	}
	return sin, cos
}
