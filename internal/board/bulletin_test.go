package board

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestABulletinIsOnlyEverReadWhole(t *testing.T) {
	b, done := new(Bulletin), make(chan struct{})
	follower := Follow[[]int](b)
	if value, version := follower.Latest(); *value != nil || version != 0 {
		t.Fatalf("before any write it has %v, at version %d", *value, version)
	}
	const writes = 500
	go func() {
		defer close(done)
		for n := 1; n <= writes; n++ {
			b.Write(slices.Repeat([]int{n}, n))
		}
	}()
	for seen := uint32(0); seen < writes; {
		b.Await(seen, time.Minute)
		var value *[]int
		if value, seen = follower.Latest(); !slices.Equal(*value, slices.Repeat([]int{int(seen)}, int(seen))) {
			t.Fatalf("version %d reads %v", seen, *value)
		}
	}
	if <-done; b.Write(strings.Repeat("x", MaxBulletinSize)) || b.Version() != writes {
		t.Error("a value that does not fit replaced the last")
	}
}
