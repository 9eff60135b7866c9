package supervisor

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

// The golden file is what an earlier release hands over. It is never edited.
func TestTheGoldenHandoverIsResumed(t *testing.T) {
	text, err := os.ReadFile("testdata/handover-1.json")
	testkit.Check(t, err)
	var h handover
	testkit.Check(t, json.Unmarshal(text, &h))
	_, file, err := board.Create(1)
	testkit.Check(t, err)
	defer file.Close()
	h.BoardFD, err = unix.Dup(int(file.Fd()))
	testkit.Check(t, err)

	s := &supervisor{config: node.Config{Workers: 8}}
	testkit.Check(t, s.resume(&h))
	got := []any{
		s.config.Workers, s.config.FeedToken, string(s.config.Seed), s.home, *s.binary, s.previous.FD, s.orphans.roster.FD(),
		s.estate.descriptors, s.place(node.Service{Role: node.Worker}).pid, s.leaving[0].PID, s.orphans.PIDs[node.Worker], h.Outcome.ID,
	}
	want := []any{
		1, "token", "seed", "/usr/bin/bulkhead", binary{Path: "/usr/bin/bulkhead", FD: 22, ConfigFD: 23}, 20, 3,
		descriptors{HTTP: 4, HTTPS: 5, Health: -1, Admin: 6, Channels: []channel{{9, 10}}, Returns: channel{7, 8}, SpareAssignment: 12},
		103, 101, []int{50}, "u1",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for name, spoil := range map[string]func(h *handover){
		"hand-over": func(h *handover) { h.Format++ },
		"feed":      func(h *handover) { h.FeedFormat += 1000 },
		"image":     func(h *handover) { h.Image[7]++ },
	} {
		var newer handover
		testkit.Check(t, json.Unmarshal(text, &newer))
		if spoil(&newer); newer.check() == nil {
			t.Errorf("a newer %s format is taken", name)
		}
	}
}
