package pace

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLoopsThatStartApartWakeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		time.Sleep(870 * time.Millisecond)
		quarter, whole := After(250*time.Millisecond), After(time.Second)
		if a, b := (<-quarter).Sub(start), (<-whole).Sub(start); a != time.Second || b != time.Second {
			t.Errorf("they woke after %s and %s", a, b)
		}
		if got := Until(time.Second); got != time.Second {
			t.Errorf("on the moment itself, the next is in %s", got)
		}
	})
}
