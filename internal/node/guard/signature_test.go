package guard

import (
	"net/netip"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/board"
)

func TestTheSignatureOfACellThatIsShortOfCPU(t *testing.T) {
	t.Parallel()
	const stopped, inFlight = board.Time(time.Hour), -1
	// Times are in milliseconds before the process stopped.
	work := func(path string, start, end int) board.Work {
		ago := func(ms int) board.Time { return stopped - board.Time(time.Duration(ms)*time.Millisecond) }
		w := board.Work{Tenant: "culprit", Phase: board.Forwarding, Client: netip.MustParseAddr("192.0.2.1"), Method: "GET", Path: path, Start: ago(start)}
		if end != inFlight {
			w.End = ago(end)
		}
		return w
	}
	for name, c := range map[string]struct {
		work []board.Work
		want string
	}{
		"it dies long after the cause":     {[]board.Work{work("/bug", 433, 308), work("/bug", 377, 330)}, "/bug"},
		"a visitor comes meanwhile":        {[]board.Work{work("/bug", 711, 536), work("/", 436, inFlight)}, "/bug"},
		"it was not slow":                  {[]board.Work{work("/old", 711, 536), work("/bug", 12, 8)}, "/bug"},
		"it had been idle":                 {[]board.Work{work("/old", 2600, 2500)}, ""},
		"a poll has been served all along": {[]board.Work{work("/poll", 1310, 1300), work("/poll", 310, 300)}, ""},
	} {
		in := inmate{Name: "culprit"}
		for range 3 {
			in.note(&sighting{work: c.work, stopped: stopped})
		}
		if b, _ := signature(in.crashes); b.Path != c.want {
			t.Errorf("where %s, %q is blocked; want %q", name, b.Path, c.want)
		}
	}
}
