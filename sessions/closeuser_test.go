package sessions_test

import (
	"testing"

	. "github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit"
	"github.com/plimsoll-sandbox/plimsoll/providers/wasm"
	"github.com/plimsoll-sandbox/plimsoll/sessions"
)

func TestCloseUserGoesPastOnePageAndNoFurtherThanItsOwner(t *testing.T) {
	m := Manager(t, Wasm(t, wasm.Config{}), sessions.Config{})
	const many = 1001
	for options, count := range map[[2]string]int{{"app", "ann"}: many, {"app", "bob"}: 1, {"app", ""}: 1, {"other", "ann"}: 1} {
		for range count {
			_, _, err := m.Open(t.Context(), sessions.Options{Owner: options[0], User: options[1]})
			Must(0, err)
		}
	}
	if closed, err := m.CloseUser(t.Context(), "app", "ann"); closed != many || err != nil {
		t.Errorf("closed %d: %v", closed, err)
	}
	for owner, want := range map[string]int{"app": 2, "other": 1} {
		if left := Must(m.List(t.Context(), owner, sessions.Filter{})); len(left) != want {
			t.Errorf("%s has %d sessions", owner, len(left))
		}
	}
}
