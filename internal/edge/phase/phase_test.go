package phase

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestPhasesAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Clock
		c.Start(time.Now())
		stay := func(p Phase, d time.Duration) Phase {
			defer time.Sleep(d)
			return c.Enter(p)
		}
		time.Sleep(time.Nanosecond)
		stay(Firewall, 2)
		stay(stay(Body, 10), 3)
		stay(Origin, 100)
		got := c.Until(116)
		got.Split(Origin, Cache, -5)
		got.Split(Origin, Connect, 30)
		got.Split(Body, Rules, 1000)
		want := Times{Route: {0, 1}, Firewall: {1, 5}, Rules: {3, 10}, Body: {13, 0}, Connect: {16, 30}, Origin: {46, 70}}
		if got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
