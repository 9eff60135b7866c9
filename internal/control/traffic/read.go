package traffic

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tally"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Range is a span of time that ends now, in steps of one length.
type Range struct {
	name string
	tier tier
	// span and step are seconds.
	span, step int64
}

var ranges = []Range{{"15m", fine, 900, 10}, {"1h", fine, 3600, 30}, {"6h", coarse, 6 * 3600, 300}, {"24h", coarse, 24 * 3600, 900}}

// FindRange returns the range of a name: 15m, which is the default, 1h, 6h or 24h.
func FindRange(name string) (Range, bool) {
	span, _ := time.ParseDuration(cmp.Or(name, ranges[0].name)) // no range is zero
	i := slices.IndexFunc(ranges, func(r Range) bool { return time.Duration(r.span)*time.Second == span })
	return ranges[max(i, 0)], i >= 0
}

// reading is an owner's history over a range.
type reading struct {
	until time.Time
	// first is the start of the first step.
	first  int64
	steps  []tally.Step
	total  tally.Step
	blocks []byte
}

// read first stores what this control holds of the owner, and has the others do so from now on.
func (h *History) read(ctx context.Context, owner tally.Owner, r Range) (*reading, error) {
	// What is stored can be shown even while no more can be. keepStoring reports that.
	_ = h.watch(ctx, owner)
	_ = h.store(context.WithoutCancel(ctx), h.pile.TakeThese(owner))

	found := &reading{until: h.now().UTC(), steps: make([]tally.Step, r.span/r.step)}
	found.first = tally.StepAt(found.until, r.step) + r.step - r.span
	names := []string{blocksName(owner)}
	for at := found.first / r.tier.chunk * r.tier.chunk; at <= found.until.Unix(); at += r.tier.chunk {
		names = append(names, r.tier.name(owner, at))
	}
	var stored map[string][]byte
	err := h.annex.Read(ctx, func(notes store.Notes) (err error) {
		stored, err = notes.Get(names)
		return err
	})
	found.blocks = stored[names[0]]
	for _, name := range names[1:] {
		for step := range tally.Series(stored[name]).Steps(r.step) {
			if i := (step.At - found.first) / r.step; i >= 0 && i < int64(len(found.steps)) {
				found.steps[i].Add(step)
				found.total.Add(step)
			}
		}
	}
	return found, err
}

// Traffic returns an owner's counts over a range.
func (h *History) Traffic(ctx context.Context, owner tally.Owner, r Range) (wire.Traffic, error) {
	found, err := h.read(ctx, owner, r)
	points := make([]wire.TrafficPoint, len(found.steps))
	for i := range points {
		points[i] = wire.TrafficPoint{Time: time.Unix(found.first+int64(i)*r.step, 0).UTC(), TrafficCounts: found.steps[i].Summary()}
	}
	return wire.Traffic{Range: r.name, StepSeconds: int(r.step), Points: points, Until: found.until, Total: found.total.Summary()}, err
}

// Blocks returns what an owner's firewall has stopped within a range.
func (h *History) Blocks(ctx context.Context, owner tally.Owner, r Range) (wire.Blocks, error) {
	found, err := h.read(ctx, owner, r)
	sums := found.total.Summary()
	blocks := wire.Blocks{
		Range: r.name, Rules: found.total.TopRules(tally.MaxRules), OtherRules: sums.Blocked + sums.Challenged + sums.Detected,
		Latest: blocksSince(found.blocks, found.first),
	}
	for _, rule := range blocks.Rules {
		blocks.OtherRules -= min(rule.Requests, blocks.OtherRules)
	}
	return blocks, err
}
