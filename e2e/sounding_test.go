package e2e

import (
	"errors"
	"syscall"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestAProbeNeedsNoProxyHeaderAndSeesTheNodeStop(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "", "--name", "n1", "--proxy-protocol", "--drain-delay", "1m", "--workers", "1")
	sound := func() wire.Sounding {
		sounding, err := wire.Sound(t.Context(), e.HTTP, "n1")
		testkit.Check(t, err)
		return sounding
	}
	testkit.Eventually(t, "it is ready, and gives a reading", func() bool { s := sound(); return s.Ready && len(s.Sealed) > 0 })
	if _, err := wire.Sound(t.Context(), e.HTTP, "n2"); !errors.Is(err, wire.ErrOtherNode) {
		t.Errorf("a probe for another node gave %v", err)
	}
	testkit.Check(t, e.Cmd.Process.Signal(syscall.SIGTERM))
	testkit.Eventually(t, "it is not ready", func() bool { return !sound().Ready })
	testkit.Check(t, e.Cmd.Process.Signal(syscall.SIGTERM))
}
