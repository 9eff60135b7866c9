package edge

import (
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestWhoseAnErrorIs(t *testing.T) {
	gone, cut := &message.Failure{Cause: message.ClientGone}, &message.Failure{Cause: message.ResponseIncomplete}
	for name, test := range map[string]struct {
		status   int
		failure  *message.Failure
		restated bool
		want     tally.Counter
	}{
		"passed on":                   {503, nil, false, tally.Origin5xx},
		"made by a response hook":     {503, nil, true, tally.Edge5xx},
		"passed on to one who leaves": {503, gone, false, tally.Origin5xx},
		"a download that is given up": {200, gone, false, tally.Served},
		"never sent":                  {499, gone, false, tally.Edge4xx},
		"cut off":                     {200, cut, false, tally.Edge5xx},
		"a response that is blocked":  {403, &message.Failure{Cause: message.Forbidden}, false, tally.Edge4xx},
	} {
		c := new(call)
		c.client.status, c.restated, c.trip.Waiting = test.status, test.restated, time.Millisecond
		if got := c.outcome(test.failure); got != test.want {
			t.Errorf("%s: counter %d, want %d", name, got, test.want)
		}
	}
}

func TestLatencyHasTheRequestHookAndNotTheBody(t *testing.T) {
	book, pile, c := tally.NewBook(), tally.NewPile(1<<10), new(call)
	c.tenant, c.start = &Tenant{sheet: book.Sheet(tally.Owner{})}, time.Now()
	c.trip.Start, c.trip.Waiting = c.start.Add(90*time.Millisecond), 10*time.Millisecond
	c.tally(nil, time.Minute)
	book.Collect(c.start, pile, nil)
	var got wire.TrafficCounts
	for step := range tally.Series(pile.Take(1)[0].Series).Steps(tally.Fine) {
		got = step.Summary()
	}
	if got.P50MS < 75 || got.P50MS > 125 {
		t.Errorf("the latency is %v ms, want about 100", got.P50MS)
	}
}
