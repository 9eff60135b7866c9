package agent

import (
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/node/uplink"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var _, _ directory = new(wire.Client), new(uplink.Link)

func TestPeersOutlastAControlThatHasLostThem(t *testing.T) {
	t.Parallel()
	roll, start := peerRoll{self: "self"}, time.Now()
	for _, step := range []struct {
		what, listed, working string
		at                    time.Duration
		want                  string
	}{
		{"the first list", "c b self a", "", 0, "a b c"},
		{"an empty control", "", "", 0, "a b c"},
		{"one that has not heard this node", "a", "", 0, "a b c"},
		{"c has been forgotten, and b has not reported yet", "a self", "a b", 0, "a b"},
		{"b still works", "a self", "b", unlistedFor / 2, "a b"},
		{"b has reported", "a b self", "b", unlistedFor / 2, "a b"},
		{"b is left out afresh", "a self", "b", unlistedFor, "a b"},
		{"and stays out", "a self", "b", 2 * unlistedFor, "a"},
	} {
		var listed []wire.Member
		var peers []wire.Peer
		for name := range strings.FieldsSeq(step.listed) {
			listed = append(listed, wire.Member{Name: name})
		}
		for name := range strings.FieldsSeq(step.working) {
			peers = append(peers, wire.Peer{Name: name, Usable: true})
		}
		before := len(roll.members)
		changed := roll.update(listed, peers, start.Add(step.at))
		var names []string
		for _, m := range roll.members {
			names = append(names, m.Name)
		}
		if got := strings.Join(names, " "); got != step.want || changed != (len(names) != before) {
			t.Fatalf("%s: got %q, changed %v; want %q", step.what, got, changed, step.want)
		}
	}
}

func TestAPeerAddressGetsAHostAndAPort(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flag, bound, control, want string }{
		{"n1.example:7000", "", "http://127.0.0.1:1", "n1.example:7000"},
		{":0", "[::]:7001", "127.0.0.1:1", "127.0.0.1:7001"},
		{"0.0.0.0:7002", "", "https://127.0.0.1", "127.0.0.1:7002"},
		{"[::]:7003", "", "", "127.0.0.1:7003"},
		{"", "", "", ""},
	} {
		a := &agent{Child: &node.Child{Config: node.Config{Data: t.TempDir(), Control: strings.Fields(c.control)}}}
		_ = a.Peer.Bound.UnmarshalText([]byte(c.bound))
		info := wire.NodeInfo{Peer: c.flag}
		if a.introduce(t.Context(), &info); info.Peer != c.want || info.IsLayer() != (c.flag != "") {
			t.Errorf("--peer %q: got %+v, want %q", c.flag, info, c.want)
		}
	}
}
