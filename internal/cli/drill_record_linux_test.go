package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestOnlyADrillThatPassedCounts(t *testing.T) {
	startControl(t)
	var said strings.Builder
	command := drillCommand{Record: true, apiFlags: apiFlags{Admin: addresses(os.Getenv("BULKHEAD_ADMIN")), Data: os.Getenv("BULKHEAD_DATA")}}
	record, err := command.recorder(t.Context(), &console{err: &said})
	testkit.Check(t, err)
	defer record.close()

	record.add(t.Context(), "zone-down", false)
	invoke(t, exitFailed, "posture", "--check", "no-drill").prints("No drill that passed", "drill/zone-down: It failed")
	record.add(t.Context(), "zone-down", true)
	invoke(t, exitDone, "posture", "--check", "no-drill").prints("The drill zone-down passed")
	if record.add(t.Context(), "", true); !record.lost || !strings.Contains(said.String(), "was not recorded") {
		t.Errorf("a result that control refused went unnoticed: %s", &said)
	}

	t.Setenv("BULKHEAD_TOKEN", testNodeToken)
	invoke(t, exitFailed, "drill", "kill", "--record").warns("the drill was not started", "use an operator's")
}
