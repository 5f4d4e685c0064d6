package meter

import "crypto/sha256"

// Hollow returns a rewritten module with every function's body replaced by a trap.
// Different modules give different hollow ones.
func Hollow(binary []byte) ([]byte, error) {
	m, err := split(binary)
	if err != nil {
		return nil, err
	}
	var bodies []code
	r := m.open(sectionCode)
	r.each(func() {
		r.sized()
		bodies = append(bodies, code{}.sized(code{0, opUnreachable, opEnd}))
	})
	delete(m, sectionCode)
	m.add(sectionCode, bodies...)
	sum := sha256.Sum256(binary)
	return code(m.join()).op(sectionCustom).sized(code{}.sized([]byte("hollow")).op(sum[:]...)), r.err
}
