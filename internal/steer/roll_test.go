package steer

import (
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// fleetOf has nodes with no addresses. One named s is a standby.
func fleetOf(names string) *wire.Fleet {
	fleet := &wire.Fleet{Tag: "tag " + names, Key: []byte("key " + names)}
	for name := range strings.FieldsSeq(names) {
		node := wire.FleetNode{Name: name}
		if name == "s" {
			node.Standby = time.Hour
		}
		fleet.Nodes = append(fleet.Nodes, node)
	}
	return fleet
}

func (r roll) String() string {
	var names []string
	for _, node := range r.fleet.Nodes {
		names = append(names, node.Name)
	}
	return strings.Join(names, " ")
}

func TestWhichUnlistedNodesStay(t *testing.T) {
	for name, c := range map[string]struct{ listed, unaddressed, dead, want string }{
		"an empty control":            {"", "", "", "a b s"},
		"an empty control, one dead":  {"", "", "a", "b s"},
		"all dead":                    {"", "", "a b s", "a b s"},
		"only standby answers":        {"s", "", "a b", "a b s"},
		"cut off from the new node":   {"c", "", "a b c s", "a b c s"},
		"a new fleet":                 {"c", "", "a b s", "c"},
		"forgotten":                   {"a s", "", "b", "a s"},
		"listed and dead":             {"a b s", "", "b", "a b s"},
		"restarted with no address":   {"a s", "b", "", "a s"},
		"all restarted with no other": {"s", "a b", "", "a b s"},
	} {
		start, listed := time.Unix(1000, 0), fleetOf(c.listed)
		listed.Unaddressed = strings.Fields(c.unaddressed)
		merged := roll{fleet: fleetOf("a b s")}.merge(listed, start)
		// The grace runs from a node's last sign of life.
		r, _ := merged.prune(nil, start.Add(time.Hour))
		if early, changed := r.prune(strings.Fields(c.dead), start.Add(time.Hour+unlistedGrace/2)); changed {
			t.Errorf("%s: %v within the grace", name, early)
		}
		if r, _ = r.prune(strings.Fields(c.dead), start.Add(time.Hour+unlistedGrace)); r.String() != c.want {
			t.Errorf("%s: got %v, want %s", name, r, c.want)
		}
	}
}

func TestAnEmptyControlTakesNeitherTheKeyNorCriticalTenants(t *testing.T) {
	good := fleetOf("a s")
	good.Critical = []wire.CriticalTenant{{Name: "shop"}}
	r := roll{fleet: good}.merge(fleetOf(""), time.Now())
	if string(r.fleet.Key) != "key a s" || len(r.fleet.Critical) != 1 {
		t.Errorf("with an empty control: %+v", r.fleet)
	}
	if r = r.merge(fleetOf("s"), time.Now()); string(r.fleet.Key) != "key s" || len(r.fleet.Critical) != 0 || r.String() != "a s" {
		t.Errorf("once the standby has joined it: %+v", r.fleet)
	}
}
