package agent

import (
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

func TestFlappingProbesCannotFloodTheLog(t *testing.T) {
	var allowed allowance
	lines := 0
	for now := time.Duration(0); now < 3*time.Minute; now += probeSpacing {
		if allowed.mayLog(board.Time(now)) {
			lines++
		}
	}
	if lines != 3*linesPerMinute {
		t.Errorf("three minutes gave %d lines", lines)
	}
}
