package trace

import (
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

const (
	// maxPending is the most bytes of spans that wait, and so the largest batch.
	maxPending = 2 << 20
	// fullBatch is how many bytes are sent without waiting for more.
	fullBatch = 128 << 10
)

// Settings say where spans go, and how many.
type Settings struct {
	// URL is the collector's, with its path. Header may hold secrets.
	URL    string
	Header map[string]string
	// CA is a file of roots to trust, and Certificate and Key those of a client's pair. Each may be empty.
	CA, Certificate, Key string
	Gzip                 bool
	// Timeout bounds one attempt to send.
	Timeout time.Duration
	// Ratio is the share of new traces that is sampled.
	Ratio float64
	// Rate is the most spans in a second for new traces, and again for those that came sampled.
	Rate int
	// Resource describes the node.
	Resource map[string]string
}

// Part is the edge's part in one request's trace. The zero Part is undecided.
type Part struct {
	// Context is what the origin is to be told.
	Context
	// Parent is the client's span, and zero where the edge began the trace.
	Parent SpanID
	// Recorded says that the request has a span, which End must be given.
	Recorded bool
	claimant claimant
}

// Untouched reports whether the origin is to get the client's own traceparent. A request
// with no span of the edge's keeps it, so that the trace has no hole.
func (p Part) Untouched() bool { return p.Span == p.Parent }

// Continued reports whether the trace is the client's, so that its tracestate still holds.
func (p Part) Continued() bool { return p.Parent != SpanID{} }

// Span is a finished request.
type Span struct {
	Part
	Name   string
	Start  time.Time
	Took   time.Duration
	Failed bool
	// Attributes are strings, whole numbers and floats. Empty strings are left out.
	Attributes []slog.Attr
}

// Tracer is one worker's.
type Tracer struct {
	ratio    float64
	counters *board.Counters
	*exporter

	mu sync.Mutex
	// chosen and asked count the spans that have begun in the second from window. They are
	// apart, so that no number of sampled flags takes a span from a trace that the edge began.
	window        time.Time
	chosen, asked allowance
	room          allowance
	pending       batch
}

// batch is encoded spans.
type batch struct {
	spans []byte
	count int
}

// Open starts a tracer, which counts what becomes of its spans in counters.
func Open(settings Settings, counters *board.Counters, logger *slog.Logger) (*Tracer, error) {
	to, err := newCollector(settings)
	if err != nil {
		return nil, err
	}
	return start(settings, to, counters, logger), nil
}

func start(settings Settings, to *collector, counters *board.Counters, logger *slog.Logger) *Tracer {
	t := &Tracer{
		ratio: settings.Ratio, counters: counters,
		chosen: newAllowance(settings.Rate), asked: newAllowance(settings.Rate), room: newAllowance(maxPending),
	}
	t.exporter = startExporter(to, t.takePending, counters, logger)
	return t
}

// Begin decides the part of a tenant's request that came with parent, which may be zero.
func (t *Tracer) Begin(tenant string, parent Context) Part {
	p := Part{Context: parent, Parent: parent.Span, claimant: claimant{tenant, parent.Valid()}}
	if p.Continued() {
		if p.Recorded = parent.Sampled() && t.admit(&t.asked, p.claimant); p.Recorded {
			randomize(p.Span[:])
		}
		return p
	}
	p.Context = newContext()
	if p.Recorded = rand.Float64() < t.ratio && t.admit(&t.chosen, p.claimant); p.Recorded {
		p.Flags = sampledFlag
	}
	return p
}

func (t *Tracer) admit(from *allowance, who claimant) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.window) >= time.Second {
		t.window = time.Now()
		t.chosen.reset()
		t.asked.reset()
	}
	admitted := from.take(who, 1)
	if !admitted {
		t.counters.Events[board.SpansOverRate].Add(1)
	}
	return admitted
}

// End queues a span. It keeps nothing of its argument.
func (t *Tracer) End(span *Span) {
	encoded := span.encode()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.room.take(span.claimant, len(encoded)) {
		t.counters.Events[board.SpansOverQueue].Add(1)
		return
	}
	t.pending = batch{append(t.pending.spans, encoded...), t.pending.count + 1}
	if t.pending.count == 1 {
		ring(t.begun)
	}
	if len(t.pending.spans) >= fullBatch {
		ring(t.full)
	}
}

func (t *Tracer) takePending() batch {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.pending
	t.pending = batch{}
	t.room.reset()
	return taken
}

// Close sends what is pending, but waits no longer than closeWithin. It does nothing to a nil Tracer.
func (t *Tracer) Close() {
	if t != nil {
		t.stop()
	}
}
