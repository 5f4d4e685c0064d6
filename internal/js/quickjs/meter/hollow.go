package meter

import "crypto/sha256"

// Hollow returns a copy of a module from [Rewrite] in which every function only traps. A custom
// section holds the original's digest, so different modules give different hollow ones.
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
	custom := code{}.sized([]byte("hollow")).op(sum[:]...)
	return code(m.join()).op(sectionCustom).sized(custom), r.err
}
