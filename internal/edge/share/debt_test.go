package share

import (
	"strings"
	"sync"
	"testing"
	"time"
)

func TestADebtCostsOnePlaceInLine(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	var order strings.Builder
	var all sync.WaitGroup
	scripted, other := s.Account("scripted"), s.Account("other")
	scripted.Owe(time.Hour)
	for _, a := range []*Account{scripted, other, other, other} {
		all.Add(1)
		s.line(a, FullHandshake, func(turn *Turn) {
			order.WriteString(a.name[:1])
			turn.EndAfter(time.Hour)
			all.Done()
		})
	}
	scripted.served-- // which settles the tie
	s.open()
	if all.Wait(); order.String() != "osoo" {
		t.Errorf("the order was %s", order.String())
	}
}
