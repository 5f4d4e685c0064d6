package conformance

import (
	"strings"
	"testing"

	"github.com/plimsoll-sandbox/plimsoll/sandbox"
)

func TestNoTrialCheckPassesUnrun(t *testing.T) {
	desc := sandbox.Description{Languages: []sandbox.Language{sandbox.LanguageJavaScript}, Simulators: []sandbox.Simulator{{Name: "lander"}}}
	if _, err := chooseTrialChecks(desc); err == nil {
		t.Error("a provider without the cart-pole would pass")
	}
	desc.Simulators[0].Name = "cartpole"
	for _, c := range must(chooseTrialChecks(desc)) {
		if strings.Contains(c.name, "Python") || strings.Contains(c.name, "its judge") {
			t.Errorf("%q is listed, but cannot run", c.name)
		}
	}
}
