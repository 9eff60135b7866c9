package reading

import (
	"math"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// peaks remembers the busiest minute of each hour of the last day.
type peaks struct {
	mu    sync.Mutex
	hours [25]wire.Peak
	hour  int64
	// recent is the mean of about the last minute, over the time that it covers so far.
	recent wire.Peak
	covers time.Duration
}

func (p *peaks) add(now board.Time, span time.Duration, r *wire.Reading) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.covers = min(p.covers+span, time.Minute)
	weight := min(span.Seconds()/p.covers.Seconds(), 1)
	p.recent.Rate += weight * (r.Rate - p.recent.Rate)
	p.recent.Load += weight * (r.Load - p.recent.Load)

	hour, size := int64(time.Duration(now)/time.Hour), int64(len(p.hours))
	for passed := max(p.hour, hour-size) + 1; passed <= hour; passed++ {
		p.hours[passed%size] = wire.Peak{}
	}
	// The first moments of a node are busy with its own start.
	if p.hour = hour; p.covers == time.Minute {
		p.hours[hour%size] = higher(p.hours[hour%size], p.recent)
	}
}

func higher(a, b wire.Peak) wire.Peak {
	return wire.Peak{Rate: max(a.Rate, b.Rate), Load: max(a.Load, b.Load)}
}

// highest is rounded, so that reports seldom differ by it.
func (p *peaks) highest() wire.Peak {
	p.mu.Lock()
	defer p.mu.Unlock()
	peak := p.recent
	for _, hour := range p.hours {
		peak = higher(peak, hour)
	}
	return wire.Peak{Rate: math.Round(peak.Rate), Load: math.Round(100*peak.Load) / 100}
}
