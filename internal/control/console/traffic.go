package console

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// countsLag is how far behind the nodes control's counts usually are, in seconds, and
	// countsSettle when a step that has ended has all of its own.
	countsLag, countsSettle = 1.3, 3
	// leadersShown is the length of the lists of tenants.
	leadersShown = 10
	// fewestSteps is the length of the shortest plot.
	fewestSteps = 7
)

func (c *Console) trafficRoutes() {
	c.tab(wire.KindTenant, "traffic", page{view: "traffic", title: "Traffic", every: documentEvery, load: func(v *visit) (any, error) {
		traffic, err := v.api.Traffic(v.ctx, v.document.Name, v.trafficRange())
		return trafficView{traffic}, err
	}})
	c.tab(wire.KindTenant, "firewall", page{view: "firewall", title: "Firewall", every: documentEvery, load: loadFirewall})
	c.tab(wire.KindTenant, "origins", page{view: "origins", title: "Origins", every: originsEvery, load: loadOrigins})
	c.page(prefix+"traffic", page{view: "fleet-traffic", title: "Traffic", section: "traffic", every: documentEvery, load: loadFleetTraffic})
}

func (v *visit) trafficRange() string { return v.r.URL.Query().Get("range") }

type fleetTraffic struct {
	trafficView
	*wire.TrafficLeaders
}

func loadFleetTraffic(v *visit) (any, error) {
	traffic, err := v.api.FleetTraffic(v.ctx, v.trafficRange())
	if err != nil {
		return nil, err
	}
	leaders, err := v.api.TrafficLeaders(v.ctx, leadersShown)
	return fleetTraffic{trafficView{traffic}, leaders}, err
}

// leaderList is one ranking of tenants.
type leaderList struct {
	ID, Title, Empty string
	Rows             []leaderRow
}

type leaderRow struct {
	wire.TenantTraffic
	Rate, FailedShare float64
}

// Lists returns the two rankings.
func (f fleetTraffic) Lists() []leaderList {
	rows := func(tenants []wire.TenantTraffic) (rows []leaderRow) {
		for _, t := range tenants {
			rows = append(rows, leaderRow{t, float64(t.Requests) / f.TrafficLeaders.Until.Sub(f.Since).Seconds(), ratio(t.Failed, t.Requests)})
		}
		return rows
	}
	return []leaderList{
		{"most-failing", "Failing most", "No tenant has answered 5xx.", rows(f.Failing)},
		{"busiest", "Busiest", "No tenant has had a request.", rows(f.Busiest)},
	}
}

// ratio is NaN where there is no whole.
func ratio(part, whole uint64) float64 {
	if whole == 0 {
		return math.NaN()
	}
	return float64(part) / float64(whole)
}

// trafficView is traffic as the templates "traffic-stats" and "traffic-plots" need it.
type trafficView struct{ *wire.Traffic }

type rangeChoice struct{ Name, Label string }

// Ranges lists the choices.
func (trafficView) Ranges() []rangeChoice {
	return []rangeChoice{{"15m", "15 min"}, {"1h", "1 hour"}, {"6h", "6 hours"}, {"24h", "24 hours"}}
}

// Step is the length of one.
func (t trafficView) Step() time.Duration { return time.Duration(t.StepSeconds) * time.Second }

// stat is one figure for the whole range.
type stat struct{ Label, Value, Note, Tone string }

// Stats returns the headline figures.
func (t trafficView) Stats() []stat {
	c := &t.Total
	failed, refused, asked := c.Edge5xx+c.Origin5xx, c.Edge4xx+c.Origin4xx, c.CacheHits+c.CacheMisses
	stats := []stat{
		{Label: "Requests", Value: short(float64(c.Requests)), Note: humanize.Bytes(c.BytesOut) + " sent"},
		{Label: "Failed, 5xx", Value: "–", Note: split(c.Edge5xx, c.Origin5xx)},
		{Label: "Refused, 4xx", Value: "–", Note: split(c.Edge4xx, c.Origin4xx)},
		{Label: "Latency, p95", Value: "–", Note: "No requests"},
		{Label: "Cache hits", Value: "–", Note: "Nothing was looked up"},
	}
	if c.Requests > 0 {
		stats[1].Value, stats[2].Value = percent(ratio(failed, c.Requests)), percent(ratio(refused, c.Requests))
		stats[3].Value, stats[3].Note = seconds(c.P95MS/1000), "p50 "+seconds(c.P50MS/1000)+" · "+strings.ReplaceAll("p99 "+seconds(c.P99MS/1000), " ", "\u00a0")
	}
	if ratio(failed, c.Requests) >= 0.01 {
		stats[1].Tone = "bad"
	}
	if asked > 0 {
		stats[4].Value, stats[4].Note = percent(ratio(c.CacheHits, asked)), "of "+short(float64(asked))+" looked up"
	}
	return stats
}

func split(edge, origin uint64) string {
	return short(float64(edge)) + " edge · " + short(float64(origin)) + " origin"
}

type counts = wire.TrafficCounts

// each returns a value for each step.
func (t trafficView) each(value func(*counts) float64) []float64 {
	values := make([]float64, len(t.Points))
	for i := range values {
		values[i] = value(&t.Points[i].TrafficCounts)
	}
	return values
}

// rate returns a count per second. The step under way is too short to give one alone,
// and would show as a fall, so it is taken together with the one before.
func (t trafficView) rate(count func(*counts) uint64) []float64 {
	step := float64(t.StepSeconds)
	rates := t.each(func(c *counts) float64 { return float64(count(c)) / step })
	if last := len(rates) - 1; last > 0 {
		elapsed := t.Until.Sub(t.Points[last].Time).Seconds()
		if rates[last] = (rates[last-1] + rates[last]) * step / (step + elapsed - countsLag); elapsed < countsSettle {
			rates[last-1] = rates[last]
		}
	}
	return rates
}

func (t trafficView) latency(milliseconds func(*counts) float64) []float64 {
	return t.each(func(c *counts) float64 {
		if c.Requests == 0 {
			return math.NaN()
		}
		return milliseconds(c) / 1000
	})
}

// plot has no lines unless some is true.
func (t trafficView) plot(p plot, some bool) plot {
	if p.XAxis.Time = true; !some {
		p.Series = nil
	}
	first := t.firstPlotted()
	for _, point := range t.Points[first:] {
		p.X = append(p.X, float64(point.Time.Unix()))
	}
	for i := range p.Series {
		p.Series[i].Y = p.Series[i].Y[first:]
	}
	return p
}

// firstPlotted leaves out most of the steps before the first request, which would press
// the traffic of a new tenant or a new edge against the plot's end.
func (t trafficView) firstPlotted() int {
	quiet := max(slices.IndexFunc(t.Points, func(p wire.TrafficPoint) bool { return p.Requests > 0 }), 0)
	busy := len(t.Points) - quiet
	return max(min(quiet-1-busy/4, len(t.Points)-fewestSteps), 0)
}

const noRequests = "No requests in this time."

// Plots returns them all, the most urgent first.
func (t trafficView) Plots() []plot {
	c := &t.Total
	return []plot{
		t.plot(plot{ID: "plot-requests", Title: "Requests", Unit: "per second", Empty: noRequests, Series: []series{
			{Name: "All", Y: t.rate(func(c *counts) uint64 { return c.Requests }), Area: true},
		}}, c.Requests > 0),
		t.plot(plot{ID: "plot-5xx", Title: "Failed, 5xx", Unit: "per second", Empty: "No request failed in this time.", Series: []series{
			{Name: "Edge", Y: t.rate(func(c *counts) uint64 { return c.Edge5xx }), Tone: "bad", Area: true},
			{Name: "Origin", Y: t.rate(func(c *counts) uint64 { return c.Origin5xx })},
		}}, c.Edge5xx+c.Origin5xx > 0),
		t.plot(plot{ID: "plot-latency", Title: "Latency", Empty: noRequests, YAxis: axis{Format: seconds, Log: true}, Series: []series{
			{Name: "p50", Y: t.latency(func(c *counts) float64 { return c.P50MS })},
			{Name: "p95", Y: t.latency(func(c *counts) float64 { return c.P95MS })},
			{Name: "p99", Y: t.latency(func(c *counts) float64 { return c.P99MS })},
		}}, c.Requests > 0),
		t.plot(plot{ID: "plot-4xx", Title: "Refused, 4xx", Unit: "per second", Empty: "No request was refused in this time.", Series: []series{
			{Name: "Edge", Y: t.rate(func(c *counts) uint64 { return c.Edge4xx }), Tone: "warn", Area: true},
			{Name: "Origin", Y: t.rate(func(c *counts) uint64 { return c.Origin4xx })},
		}}, c.Edge4xx+c.Origin4xx > 0),
		t.plot(plot{ID: "plot-cache", Title: "Cache hits", Unit: "of look-ups", Empty: "The cache was not asked in this time.", YAxis: axis{Format: percent, Max: 1}, Series: []series{
			{Name: "Hits", Y: t.each(func(c *counts) float64 { return ratio(c.CacheHits, c.CacheHits+c.CacheMisses) }), Tone: "good", Area: true},
		}}, c.CacheHits+c.CacheMisses > 0),
		t.plot(plot{ID: "plot-bytes", Title: "Bodies", Unit: "per second", Empty: noRequests, YAxis: axis{Format: decimalBytes, Whole: true}, Series: []series{
			{Name: "Sent", Y: t.rate(func(c *counts) uint64 { return c.BytesOut }), Area: true},
			{Name: "Received", Y: t.rate(func(c *counts) uint64 { return c.BytesIn })},
		}}, c.Requests > 0),
	}
}

// Glance returns the plots for a tenant's overview.
func (t trafficView) Glance() []plot {
	if t.Total.Requests == 0 {
		return nil
	}
	plots := t.Plots()
	requests, latency := plots[0], plots[2]
	if t.Total.Edge5xx+t.Total.Origin5xx > 0 {
		failed := t.rate(func(c *counts) uint64 { return c.Edge5xx + c.Origin5xx })
		requests.Series = append(requests.Series, series{Name: "Failed, 5xx", Y: failed[t.firstPlotted():], Tone: "bad", Area: true})
	}
	return []plot{requests, latency}
}

// decimalBytes keeps an axis's round numbers round.
func decimalBytes(n float64) string { return humanize.Bytes(uint64(n)) }
