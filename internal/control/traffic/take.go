package traffic

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/pace"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// ErrBusy says that a batch was not taken, and is to be sent again.
var ErrBusy = errors.New("control cannot take more counts now; send them again shortly")

const (
	// skewBorne is how far a node's clock may be from control's before its times are moved.
	skewBorne = tally.Fine * time.Second
	// MaxName bounds the name of a tenant, a node or a sender.
	MaxName = 253
)

// arrival is a batch that waits for its claim.
type arrival struct {
	*wire.TrafficBatch
	// skew is what to add to the node's times.
	skew time.Duration
	done chan error
}

// Take counts a batch, unless it has been counted. It does not use the store's writer.
func (h *History) Take(ctx context.Context, batch *wire.TrafficBatch) error {
	if h.pile.Crowded() {
		return ErrBusy
	}
	a := &arrival{TrafficBatch: batch, done: make(chan error, 1)}
	if skew := h.now().Sub(batch.Sent); skew.Abs() > skewBorne {
		a.skew = skew.Round(tally.Fine * time.Second)
	}
	select {
	case h.arrivals <- a:
		return <-a.done
	case <-h.closed:
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *History) keepClaiming(ctx context.Context) {
	defer close(h.closed)
	for {
		var group []*arrival
		select {
		case a := <-h.arrivals:
			group = append(group, a)
		case <-ctx.Done():
			return
		}
		for more := true; more; {
			select {
			case a := <-h.arrivals:
				group = append(group, a)
			default:
				more = false
			}
		}
		fresh, err := h.claim(ctx, group)
		for i := 0; err == nil && i < len(fresh); i++ {
			h.add(fresh[i])
		}
		if ctx.Err() == nil {
			h.claiming.report(h.logger, err)
		}
		if err != nil {
			err = fmt.Errorf("%w: %w", ErrBusy, err)
		}
		for _, a := range group {
			a.done <- err
		}
		pace.Sleep(ctx, claimGap)
	}
}

// claim records each sender's highest number, and returns the batches that raise one.
func (h *History) claim(ctx context.Context, group []*arrival) (fresh []*arrival, err error) {
	names := make([]string, len(group))
	for i, a := range group {
		names[i] = "sender/" + a.Sender
	}
	err = h.write(ctx, func(notes store.Notes) error {
		fresh = nil
		highest, err := notes.Get(names)
		if err != nil {
			return err
		}
		raised := map[string]store.Note{}
		for i, a := range group {
			if last, _ := binary.Uvarint(highest[names[i]]); a.Number > last {
				highest[names[i]], fresh = binary.AppendUvarint(nil, a.Number), append(fresh, a)
				raised[names[i]] = store.Note{Value: highest[names[i]], Expires: h.inADay()}
			}
		}
		return notes.Put(raised)
	})
	return fresh, err
}

// inADay is when a note of today is of no more use. It moves once an hour, as an index follows it.
func (h *History) inADay() time.Time { return h.now().Truncate(time.Hour).Add(25 * time.Hour) }

// add puts a batch on the pile, within every limit whatever the node has sent.
func (h *History) add(a *arrival) {
	now, fleet := h.now(), map[int64]*tally.Step{}
	newest, oldest := tally.StepAt(now, tally.Fine), now.Unix()-coarse.kept
	for _, t := range a.Tenants {
		if t.Tenant == "" || len(t.Tenant) > MaxName {
			continue
		}
		var series tally.Series
		for step := range tally.Series(t.Series).Steps(tally.Fine) {
			if step.At = min(step.At+int64(a.skew/time.Second), newest); step.At < oldest {
				continue
			}
			series = series.Append(step)
			h.leaders.add(tally.Owner{Tenant: t.Tenant, Life: t.Life}, step)
			if step.Rules = nil; fleet[step.At] == nil {
				fleet[step.At] = &tally.Step{At: step.At}
			}
			fleet[step.At].Add(step)
		}
		t.Series, t.Blocks = series, t.Blocks[:min(len(t.Blocks), tally.MaxBlocks)]
		for i, b := range t.Blocks {
			if b.Node, b.Time = a.Node, b.Time.Add(a.skew); b.Time.After(now) || b.Time.Unix() < oldest {
				b.Time = now
			}
			t.Blocks[i] = tally.Tame(b)
		}
		h.pile.Add(t)
	}
	var series tally.Series
	for _, step := range fleet {
		series = series.Append(step)
	}
	h.pile.Add(wire.TenantTally{Series: series})
}
