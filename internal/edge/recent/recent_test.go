package recent

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestErrorsComeBackNewestFirstHoweverLong(t *testing.T) {
	b, file, err := board.Create(2)
	testkit.Check(t, err)
	defer file.Close()
	name, long := board.NewName("shop"), strings.Repeat("é\n", 1000)
	plain := wire.EdgeError{
		Time: time.UnixMicro(1e15).UTC(), RequestID: "id", Method: "GET", Path: "/a b", Status: 502, Cause: "dns_error",
		Detail: "no such host", Origin: "http://o.test:80", Attempts: 2, ConnectMS: 0.25, TotalMS: 86400000.125,
	}
	Add(b.Workers[0].Errors.NewLog(), &name, &plain)
	Add(b.Workers[1].Errors.NewLog(), &name, &wire.EdgeError{
		Time: time.Now(), RequestID: long, Method: long, Path: long, Status: 504, Cause: long, Detail: long, Origin: long,
		ConnectMS: plain.TotalMS, TotalMS: plain.TotalMS,
	})
	got := Of(b, "shop")
	if len(got) != 2 || got[1] != plain || got[0].Worker != 1 || got[0].Status != 504 || !strings.HasPrefix(got[0].Path, "é é ") {
		t.Errorf("got %+v", got)
	}
	if got := Of(b, "sho"); len(got) != 0 {
		t.Errorf("another tenant has %+v", got)
	}
}

func TestKindsOfErrorDoNotPushEachOtherOut(t *testing.T) {
	b, file, err := board.Create(1)
	testkit.Check(t, err)
	defer file.Close()
	name, other, log := board.NewName("shop"), board.NewName("other"), b.Workers[0].Errors.NewLog()
	Add(log, &name, &wire.EdgeError{RequestID: "rare", Cause: "dns_error"})
	for i := range 100 {
		e := wire.EdgeError{RequestID: fmt.Sprint(i), Cause: wire.OriginResponse}
		Add(log, &name, &e)
		Encode(&name, &e).Spill(b)
	}
	if edge, all := Of(b, "shop"), All(b, "shop"); len(edge) != 1 || len(all) != 101 {
		t.Errorf("there are %d edge errors, and %d in all", len(edge), len(all))
	}
	for range 2000 {
		Encode(&other, &wire.EdgeError{}).Spill(b)
	}
	if all := All(b, "shop"); len(all) != 1+board.ErrorsPerTenant {
		t.Errorf("another tenant's flood has left %d", len(all))
	}
}

func TestRecordsOfAnEarlierRelease(t *testing.T) {
	if e, ok := decode("1000000 502 2 0.25 3\nid\nGET\ndns_error\n\nno such host\n/a"); !ok || e.Attempts != 2 || e.TotalMS != 3 || e.Path != "/a" {
		t.Errorf("got %+v", e)
	}
}

// Every record fits, and has the seven lines that an earlier release reads.
func FuzzRecord(f *testing.F) {
	f.Add("/a", uint32(1500))
	f.Add(strings.Repeat("a\tb\n", 200), uint32(math.MaxUint32))
	f.Fuzz(func(t *testing.T, text string, micros uint32) {
		e := wire.EdgeError{Time: time.UnixMicro(1e15).UTC(), Status: 502, TotalMS: float64(micros) / 1000, Life: math.MaxUint64}
		for _, field := range append(ownLines(&e), afterTabs(&e)...) {
			*field = text
		}
		for _, ms := range e.Phases.All() {
			*ms = e.TotalMS
		}
		record := encode(e)
		got, ok := decode(string(record))
		whole := len(text) < 16 && !strings.ContainsAny(text, "\t\n")
		if !ok || len(record) > board.MaxErrorSize || got.Life != e.Life || got.Phases != e.Phases || whole && got != e {
			t.Errorf("%q gives %+v", record, got)
		}
	})
}
