package steer

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var quiet = slog.New(slog.DiscardHandler)

// The file is what a release has written. It is never edited: a new format gets a new file.
func TestTheFirstFormatIsRead(t *testing.T) {
	want := &wire.Fleet{
		Tag: "t1", Key: []byte("key"),
		Nodes: []wire.FleetNode{{Name: "ams-1", Site: "ams", Zone: "a", Ring: wire.RingFallback, Drained: true, Presence: wire.Presence{
			Endpoints: []wire.Endpoint{{IP: "127.0.0.2", Probe: []string{"127.0.0.2:80"}}}, Location: &wire.Location{Latitude: 52.4, Longitude: 4.9},
			Serves: []string{"NL"}, Capacity: 1000, Cores: 2, Standby: time.Minute,
		}}},
		Critical: []wire.CriticalTenant{{Name: "shop", Hosts: []string{"shop.test"}, Whole: true}},
		Texts:    []wire.TextRecord{{Name: "_a.edge.test", Value: "v"}},
	}
	if got := newKeeper("testdata/fleet-1", quiet).load(); !reflect.DeepEqual(got, &memory{Fleet: *want}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnyDamageIsSeen(t *testing.T) {
	good, err := os.ReadFile("testdata/fleet-1")
	testkit.Check(t, err)
	for i := range good {
		flipped := bytes.Clone(good)
		flipped[i] ^= 1
		for _, text := range [][]byte{flipped, good[:i]} {
			if _, err := decodeCopy(text); err == nil {
				t.Fatalf("this was read:\n%s", text)
			}
		}
	}
}

func TestAFailingDiskKeepsTheLastCopyAndGetsTheLatest(t *testing.T) {
	k := newKeeper(filepath.Join(t.TempDir(), "dns", "fleet"), quiet)
	expect := func(tag string, failing bool) {
		t.Helper()
		if k.flush(); k.load().Tag != tag || k.failing.Load() != failing {
			t.Fatalf("the disk has %s, and failing is %v", k.load().Tag, k.failing.Load())
		}
	}
	k.keep(&memory{Fleet: wire.Fleet{Tag: "1"}})
	expect("1", false)
	testkit.Check(t, os.Mkdir(k.path+".new", 0o700))
	k.keep(&memory{Fleet: wire.Fleet{Tag: "2"}})
	expect("1", true)
	testkit.Check(t, os.Remove(k.path+".new"))
	expect("2", false)
}
