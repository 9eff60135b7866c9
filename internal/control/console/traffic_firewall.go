package console

import "github.com/bulkhead/bulkhead/internal/wire"

type firewallView struct {
	trafficView
	Blocks *wire.Blocks
}

func loadFirewall(v *visit) (any, error) {
	traffic, err := v.api.Traffic(v.ctx, v.document.Name, v.trafficRange())
	if err != nil {
		return nil, err
	}
	blocks, err := v.api.Blocks(v.ctx, v.document.Name, v.trafficRange())
	return firewallView{trafficView{traffic}, blocks}, err
}

// Hits counts the requests that a rule stopped, or would have.
func (f firewallView) Hits() uint64 { return f.Total.Blocked + f.Total.Challenged + f.Total.Detected }

// Stats returns the headline figures.
func (f firewallView) Stats() []stat {
	of := func(label string, count uint64, what string) stat {
		if count > 0 {
			what = percent(ratio(count, f.Total.Requests)) + " of requests"
		}
		return stat{Label: label, Value: short(float64(count)), Note: what}
	}
	return []stat{
		of("Blocked", f.Total.Blocked, "Refused or redirected"),
		of("Challenged", f.Total.Challenged, "Asked for a proof of work"),
		of("Detected only", f.Total.Detected, "Let through in detect mode"),
	}
}

// Plot shows the verdicts over time.
func (f firewallView) Plot() plot {
	return f.plot(plot{ID: "plot-firewall", Title: "Verdicts", Unit: "per second", Series: []series{
		{Name: "Blocked", Y: f.rate(func(c *counts) uint64 { return c.Blocked }), Tone: "bad", Area: true},
		{Name: "Challenged", Y: f.rate(func(c *counts) uint64 { return c.Challenged })},
		{Name: "Detected", Y: f.rate(func(c *counts) uint64 { return c.Detected })},
	}}, true)
}

// Share is a rule's part of the hits, as the width of its bar.
func (f firewallView) Share(requests uint64) string {
	return share(min(ratio(requests, f.Hits()), 1))
}
