package follow

import (
	"testing"
	"time"
)

func TestAMemberThatFallsDueBetweenTwoLooksWakesTheFollower(t *testing.T) {
	f, due := &follower{alarm: time.Now().Add(time.Hour)}, time.Now().Add(-time.Millisecond)
	f.touched.postpone(keyOf("a"), due)
	if f.touched.wake(f); !f.alarm.Equal(due) {
		t.Errorf("the follower sleeps until %v, past a change that was due at %v", f.alarm, due)
	}
}
