package trace

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/bulkhead/bulkhead/internal/board"
)

// rig is a tracer on a fake clock, whose collector reads with OTLP's own definitions.
type rig struct {
	*Tracer
	t      *testing.T
	events board.Counters
	log    bytes.Buffer
	answer func(attempt int, w http.ResponseWriter, r *http.Request) error

	lock     sync.Mutex
	arrivals []time.Time
	spans    []*tracepb.Span
}

func withRig(t *testing.T, settings Settings, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, answer: func(int, http.ResponseWriter, *http.Request) error { return nil }}
		settings.URL, settings.Timeout = "http://collector.test/v1/traces?key=secret", 10*time.Second
		to, err := newCollector(settings)
		if err != nil {
			t.Fatal(err)
		}
		to.client.Transport = r
		r.Tracer = start(settings, to, &r.events, slog.New(slog.NewTextHandler(&r.log, nil)))
		defer func() {
			if r.Tracer != nil {
				r.Close()
			}
		}()
		test(t, r)
	})
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	if own := Parse([]byte(request.Header.Get(ParentField))); !own.Valid() || own.Sampled() {
		r.t.Error("an edge in front of the collector would trace the export")
	}
	var body io.Reader = request.Body
	if request.Header.Get("Content-Encoding") == "gzip" {
		body, _ = gzip.NewReader(body)
	}
	var export collectorpb.ExportTraceServiceRequest
	text, err := io.ReadAll(body)
	if err = errors.Join(err, proto.Unmarshal(text, &export)); err != nil {
		r.t.Error(err)
		return nil, err
	}
	r.lock.Lock()
	r.arrivals, r.spans = append(r.arrivals, time.Now()), export.ResourceSpans[0].ScopeSpans[0].Spans
	attempt := len(r.arrivals)
	r.lock.Unlock()
	w := httptest.NewRecorder()
	if err := r.answer(attempt, w, request); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

// serve reports whether a request got a span.
func (r *rig) serve(tenant, parent string, attrs ...slog.Attr) bool {
	part := r.Begin(tenant, Parse([]byte(parent)))
	if part.Recorded {
		r.End(&Span{Part: part, Name: tenant, Start: time.Now(), Attributes: attrs})
	}
	return part.Recorded
}

func (r *rig) count(event int) int { return int(r.events.Events[event].Load()) }

// pass moves the fake clock.
func pass(length time.Duration) {
	<-time.After(length)
	synctest.Wait()
}

func hang(_ int, _ http.ResponseWriter, r *http.Request) error {
	<-r.Context().Done()
	return r.Context().Err()
}

var everything = Settings{Ratio: 1, Rate: 1000}

func TestTheOriginIsToldOfASpanOnlyIfThereIsOne(t *testing.T) {
	withRig(t, Settings{Ratio: 0, Rate: 1}, func(t *testing.T, r *rig) {
		parent := Parse([]byte(sampled))
		if p := r.Begin("a", parent); !p.Recorded || p.Untouched() || p.Trace != parent.Trace || p.Parent != parent.Span || !p.Sampled() {
			t.Errorf("sampled: %+v", p)
		}
		for _, parent := range []Context{parent, Parse([]byte("00" + ids + "00"))} {
			if p := r.Begin("a", parent); p.Recorded || !p.Untouched() || p.Context != parent {
				t.Errorf("over the rate, or not sampled: %+v", p)
			}
		}
		if p := r.Begin("a", Context{}); p.Recorded || p.Untouched() || p.Continued() || !p.Valid() || p.Sampled() {
			t.Errorf("new: %+v", p)
		}
	})
}

func TestTheRatioIsKept(t *testing.T) {
	withRig(t, Settings{Ratio: 0.1, Rate: 100_000}, func(t *testing.T, r *rig) {
		for range 20_000 {
			r.serve("a", "")
		}
		pass(time.Minute)
		if got := r.count(board.SpansExported) + r.count(board.SpansOverQueue); got < 1600 || got > 2400 {
			t.Errorf("%d spans", got)
		}
	})
}

func TestNobodyCrowdsOutOthersSpans(t *testing.T) {
	withRig(t, everything, func(t *testing.T, r *rig) {
		for range 3 {
			got := map[string]int{}
			for range 1000 {
				for tenant := range 20 {
					if name := strconv.Itoa(tenant); r.serve(name, "") {
						got[name]++
					}
				}
			}
			for tenant := range 5000 {
				if r.serve(strconv.Itoa(tenant), sampled) {
					got["flags"]++
				}
			}
			if got["flags"] != 1000 || got["0"] < 40 || got["19"] < 40 || got["0"] > 50 || !r.serve("quiet", "") {
				t.Fatalf("the quiet tenant has no span, or the shares are unfair: %v", got)
			}
			pass(time.Second)
		}
		before := r.count(board.SpansOverRate)
		for range 1000 {
			r.serve("alone", sampled)
		}
		if dropped := r.count(board.SpansOverRate) - before; dropped != 750 || !r.serve("alone", "") || !r.serve("quiet", sampled) {
			t.Errorf("one tenant's clients took others' spans, or %d is not three quarters of theirs", dropped)
		}
	})
}

func TestAHungCollectorCostsOnlySpansAndMostlyTheBusiestTenants(t *testing.T) {
	withRig(t, Settings{Ratio: 1, Rate: 100_000}, func(t *testing.T, r *rig) {
		r.answer = hang
		r.serve("first", "")
		pass(2 * time.Second)
		began, long := time.Now(), slog.String("url.path", strings.Repeat("x", 1<<20))
		for range 5000 {
			r.serve("busy", "", long)
		}
		dropped := r.count(board.SpansOverQueue)
		if r.serve("quiet", "", long); dropped < 4000 || r.count(board.SpansOverQueue) != dropped || len(r.pending.spans) > maxPending/3 {
			t.Errorf("dropped %d, then %d; %d bytes wait", dropped, r.count(board.SpansOverQueue), len(r.pending.spans))
		}
		r.Close()
		if r.Tracer = nil; time.Since(began) > closeWithin || r.count(board.SpansUndelivered)+dropped != 5002 {
			t.Errorf("after %v, %d are undelivered", time.Since(began), r.count(board.SpansUndelivered))
		}
	})
}

func TestWhatACollectorAnswers(t *testing.T) {
	status := func(code, times int, header ...string) func(int, http.ResponseWriter, *http.Request) error {
		return func(attempt int, w http.ResponseWriter, _ *http.Request) error {
			if attempt <= times {
				for pair := range slices.Chunk(header, 2) {
					w.Header().Set(pair[0], pair[1])
				}
				w.WriteHeader(code)
			}
			return nil
		}
	}
	rejecting := func(count int64) func(int, http.ResponseWriter, *http.Request) error {
		return func(_ int, w http.ResponseWriter, _ *http.Request) error {
			text, _ := proto.Marshal(&collectorpb.ExportTraceServiceResponse{PartialSuccess: &collectorpb.ExportTracePartialSuccess{RejectedSpans: count}})
			w.Header().Set("Content-Type", protobufType)
			_, err := w.Write(text)
			return err
		}
	}
	for name, c := range map[string]struct {
		answer             func(int, http.ResponseWriter, *http.Request) error
		attempts, exported int
		pause              time.Duration
	}{
		"busy":      {status(503, 2), 3, 3, firstPause / 2},
		"throttled": {status(429, 1, "Retry-After", "20"), 2, 3, 20 * time.Second},
		"forbidden": {status(401, 9), 1, 0, 0},
		"moved":     {status(307, 9, "Location", "http://elsewhere.test/"), 1, 0, 0},
		"dead":      {func(int, http.ResponseWriter, *http.Request) error { return errors.New("refused") }, attempts, 0, firstPause / 2},
		"hung":      {hang, attempts, 0, 10 * time.Second},
		"choosy":    {rejecting(2), 1, 1, 0},
		"confused":  {rejecting(-7), 1, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, everything, func(t *testing.T, r *rig) {
				r.answer = c.answer
				for range 3 {
					r.serve("a", "")
				}
				pass(time.Hour)
				if len(r.arrivals) != c.attempts || r.count(board.SpansExported) != c.exported || r.count(board.SpansUndelivered) != 3-c.exported {
					t.Fatalf("%d attempts, %d exported, %d undelivered", len(r.arrivals), r.count(board.SpansExported), r.count(board.SpansUndelivered))
				}
				if c.attempts > 1 && r.arrivals[1].Sub(r.arrivals[0]) < c.pause {
					t.Errorf("attempts at %v", r.arrivals)
				}
				if log := r.log.String(); log == "" || strings.Count(log, "\n") > 2 || strings.Contains(log, "secret") {
					t.Errorf("the log is %q", log)
				}
			})
		})
	}
}

func TestCloseSendsWhatWaits(t *testing.T) {
	withRig(t, Settings{Ratio: 1, Rate: 10, Gzip: true}, func(t *testing.T, r *rig) {
		began := time.Now()
		r.serve("a\xff", sampled, slog.String("cut", "x"+strings.Repeat("é", maxText)), slog.String("empty", ""), slog.Int("int", -1), slog.Float64("float", 0.5))
		r.Close()
		if r.Tracer = nil; len(r.spans) != 1 || time.Since(began) > 0 {
			t.Fatalf("%d spans after %v", len(r.spans), time.Since(began))
		}
		span := r.spans[0]
		if attrs := span.Attributes; span.Name != "a?" || span.Flags != 0x301 || span.StartTimeUnixNano != uint64(began.UnixNano()) || len(attrs) != 3 ||
			len(attrs[0].Value.GetStringValue()) != maxText || attrs[1].Value.GetIntValue() != -1 || attrs[2].Value.GetDoubleValue() != 0.5 {
			t.Errorf("got %v", span)
		}
	})
}

func FuzzRejectedSpans(f *testing.F) {
	f.Add([]byte("\x0a\x05\x08\x02\x12\x01x"))
	f.Fuzz(func(t *testing.T, answer []byte) {
		got := rejectedSpans(answer)
		var response collectorpb.ExportTraceServiceResponse
		if proto.Unmarshal(answer, &response) != nil {
			return
		}
		if again, _ := proto.Marshal(&response); bytes.Equal(again, answer) && int64(got) != response.GetPartialSuccess().GetRejectedSpans() {
			t.Errorf("%x gives %d", answer, got)
		}
	})
}
