package e2e

import "testing"

func TestConsole(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "")
	b := openConsole(t, e, "")
	b.open("/")
	b.shot("sign-in")
	b.fill("[name=token]", operatorToken)
	b.submit("button.primary")
	b.awaitText("#live", "Live")
	b.shot("home")
}
