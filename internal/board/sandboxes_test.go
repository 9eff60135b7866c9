package board

import (
	"os"
	"slices"
	"testing"
)

func TestASandboxsPlaceShowsNothingOfTheLast(t *testing.T) {
	s := new(Sandboxes)
	first, second := s.Claim(11, 3), s.Claim(12, NoSeat)
	first.Show("a-tenant-with-a-long-name", true)
	second.Show("b", false)
	first.Free(false)
	s.Claim(13, 4)
	s.Vacate(os.Getpid() + 1)
	want := []Sandbox{
		{Index: 0, PID: 13, Parent: os.Getpid(), Seat: 4, Restarts: 1},
		{Index: 1, PID: 12, Parent: os.Getpid(), Seat: NoSeat, Ready: true, Tenant: "b"},
	}
	if got := s.All(); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if s.Vacate(os.Getpid()); len(s.All()) > 0 {
		t.Errorf("a parent that has ended left %+v", s.All())
	}
}
