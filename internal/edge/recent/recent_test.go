package recent

import (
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
