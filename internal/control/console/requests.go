package console

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A page is sent up to rowRate rows a second, and as many again with a status of 500 or more.
	rowRate, rowBurst = 30, 200
	recentRows        = 50
)

func (c *Console) requestRoutes() {
	const slug = "requests"
	framed := c.framed(wire.KindTenant, slug, page{view: slug, title: "Requests", scripts: []string{"requests.js"}, load: func(v *visit) (any, error) {
		query := tailQuery(v.r.URL.Query())
		_, problem := query.Compile()
		return problem, nil
	}})
	c.get(tabPattern(wire.KindTenant, slug), func(v *visit) error {
		if v.wantsEvents() {
			return v.events(v.tail)
		}
		return v.serve(framed)
	})
}

func tailQuery(form url.Values) wire.TailQuery {
	return wire.TailQuery{Recent: recentRows, TailFilters: wire.TailFilters{
		Status: form.Get("status"), Errors: form.Get("errors") != "", RequestID: form.Get("id"), Host: form.Get("host"),
		Path: form.Get("path"), Slower: form.Get("slower"),
	}}
}

// tail sends a "row" for each request, and the "state" of the nodes whenever that changes.
func (v *visit) tail(send sender) error {
	state := tailState{nodes: map[string]wire.TailNode{}}
	rates := map[bool]*rate.Limiter{false: rate.NewLimiter(rowRate, rowBurst), true: rate.NewLimiter(rowRate, rowBurst)}
	draw := func(event, view string, data any) error {
		text, err := v.render(view, data)
		if err != nil {
			return err
		}
		return send(event, text)
	}
	ready, omitted := false, 0
	return v.api.Tail(v.ctx, v.r.PathValue("name"), tailQuery(v.r.URL.Query()), func(e wire.TailEvent) error {
		switch ready, omitted = ready || e.Type == wire.TailReady, omitted+e.Dropped; {
		case e.Type == wire.TailEnd:
			return refusal(http.StatusNotFound, e.Error)
		case e.Request != nil && !rates[e.Request.Status >= http.StatusInternalServerError].Allow():
			// One event for each would be a flood of its own.
			if omitted++; omitted > 1 && omitted%rowRate != 0 {
				return nil
			}
		case e.Request != nil:
			return draw("row", "request-row", requestRow{e.Request})
		case e.Node != nil:
			state.nodes[e.Node.Name] = *e.Node
		}
		if state.Omitted = omitted; !ready {
			return nil
		}
		return draw("state", "request-state", state)
	})
}

// tailState is what a page is missing.
type tailState struct {
	nodes   map[string]wire.TailNode
	Omitted int
}

// Absent returns the nodes that are not attached.
func (s tailState) Absent() (absent []wire.TailNode) {
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) {
		if s.nodes[name].State != wire.TailAttached {
			absent = append(absent, s.nodes[name])
		}
	}
	return absent
}

// Attached counts the others.
func (s tailState) Attached() int { return len(s.nodes) - len(s.Absent()) }

type requestRow struct{ *wire.RequestRecord }

// ID is the same whenever the request is sent.
func (r requestRow) ID() string {
	return fmt.Sprintf("request-%d-%x", r.Time.UnixMicro(), r.Node+" "+r.RequestID)
}

// Tone is that of the status.
func (r requestRow) Tone() string {
	switch {
	case r.Status >= http.StatusInternalServerError, r.Status == 0:
		return "bad"
	case r.Status >= http.StatusBadRequest, r.Cause != "":
		return "warn"
	}
	return ""
}

// Took is the request's whole time.
func (r requestRow) Took() time.Duration { return r.Ended().Sub(r.Time) }

// phaseBar is one phase, placed in a request's time. X and Width are percentages.
type phaseBar struct {
	Name     string
	Took     time.Duration
	X, Width string
}

// Bars returns the phases that the request has met.
func (r requestRow) Bars() (bars []phaseBar) {
	share := func(ms float64) string { return strconv.FormatFloat(100*ms/max(r.TotalMS, 0.001), 'f', 2, 64) + "%" }
	before := 0.0
	for name, ms := range r.Phases.All() {
		if *ms > 0 {
			bars = append(bars, phaseBar{name, time.Duration(*ms * float64(time.Millisecond)), share(before), share(max(*ms, r.TotalMS/200))})
			before += *ms
		}
	}
	return bars
}
