package policy

import (
	"bytes"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"
	"pgregory.net/rapid"

	"github.com/bulkhead/bulkhead/internal/match/geo"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestOrderOfNearness(t *testing.T) {
	r := newRig(t, Options{Site: "own", Locate: locate})
	r.add("narrow1", serves("21.1.0.0/24"), east(170)).add("wide1", serves("21.1.0.0/16"), east(160))
	r.add("de1", serves("de"), east(100)).add("def1", serves("DE", "FR"), east(120)).add("near1", east(0)).add("own1", east(50))
	r.wants("shop", "20.1.0.1", "near1")
	r.wants("shop", anyone, "own1")
	for _, next := range []string{"narrow1", "wide1", "de1", "def1", "near1", "own1"} {
		r.wants("shop", "21.1.0.1", next)
		r.wants("shop", "::ffff:21.1.0.1", next)
		r.kill(next)
	}
}

func TestEachClientOfALostSiteTakesItsOwnNextNearest(t *testing.T) {
	r := newRig(t, Options{Locate: locate}).add("a1", east(0)).add("b1", east(10), serves("9.0.0.0/8")).add("c1", east(25))
	for _, name := range []string{"a1", "b1", "c1"} {
		r.read(name, wire.Reading{Rate: 100, Load: 0.1})
	}
	r.wait(2 * time.Second).kill("b1")
	r.wants("shop", "20.16.0.1", "c1")
	r.wants("shop", "20.8.0.1", "a1")
	r.wants("shop", anyone, "a1")
	r.revive("b1").wants("shop", "20.16.0.1", "b1")
}

func TestSubnetsAreSpreadByCapacityAndStay(t *testing.T) {
	r := newRig(t, Options{}).add("a1", capacity(100)).add("b1", capacity(300)).add("c1", capacity(400))
	homes := func(host int) (list []netip.Addr) {
		for i := range 2000 {
			list, _ = r.plan.Answer(list, question("shop", fmt.Sprintf("9.%d.%d.%d", i>>8, i&255, host)), &r.dice)
		}
		return list
	}
	r.wait(0)
	before, b, c := homes(1), r.node("b1").Addresses()[0], r.node("c1").Addresses()[0]
	if !slices.Equal(before, homes(200)) {
		t.Error("a subnet has two homes")
	}
	r.kill("c1")
	var atB, movedToB, moved float64
	for i, now := range homes(1) {
		if atB += unless(before[i] != b); before[i] == c {
			moved, movedToB = moved+1, movedToB+unless(now != b)
		} else if now != before[i] {
			t.Fatal("a client of a live site moved")
		}
	}
	if math.Abs(atB/2000-0.375) > 0.04 || math.Abs(movedToB/moved-0.75) > 0.05 {
		t.Errorf("b had %v of 2000, and got %v of c's %v", atB, movedToB, moved)
	}
}

func TestScope(t *testing.T) {
	ranged := newRig(t, Options{Site: "a"}).add("a1", serves("10.0.0.0/8")).add("b1", serves("10.1.0.0/16", "2001:db8::/32"))
	for i, c := range []struct {
		*rig
		client string
		scope  int
	}{
		{newRig(t, Options{Locate: locate}).add("a1", serves("10.0.0.0/8")), "10.0.0.1", 0},
		{newRig(t, Options{Site: "a"}).add("a1").add("b1"), anyone, 0},
		{newRig(t, Options{}).add("a1").add("b1"), anyone, 24},
		{newRig(t, Options{}).add("a1").add("b1"), "2001:db8::", 48},
		{newRig(t, Options{Locate: locate}).add("a1", east(1)).add("b1", east(2)), "20.1.2.0", 16},
		{ranged, "10.1.2.0", 16}, {ranged, "10.0.2.0", 16}, {ranged, "10.200.0.0", 9}, {ranged, "200.0.0.0", 1}, {ranged, "2001:db8:1::", 32},
	} {
		if _, scope := c.wait(0).plan.Answer(nil, question("shop", c.client), &c.dice); scope != c.scope {
			t.Errorf("case %d: got %d, want %d", i, scope, c.scope)
		}
	}
}

func TestRangesFindTheLongestForAWholeScope(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{4, 16}).Draw(t, "size")
		address := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0, 0, 1, 128, 255}), size, size), func(b []byte) netip.Addr {
			if size == 16 {
				b[10] = 0 // not a mapped one
			}
			a, _ := netip.AddrFromSlice(b)
			return a
		})
		served := map[netip.Prefix][]int{}
		clients := rapid.SliceOfN(address, 1, 12).Draw(t, "addresses")
		for _, client := range clients[1:] {
			served[netip.PrefixFrom(client, rapid.IntRange(0, 8*size).Draw(t, "bits")).Masked()] = nil
		}
		table := newRanges(served)
		for _, client := range clients {
			var got, want netip.Prefix
			found, scope := table.find(bitsOf(client))
			if found != nil {
				got = found.prefix
			}
			for prefix := range served {
				if prefix.Contains(client) && prefix.Bits() > want.Bits() {
					want = prefix
				}
			}
			if got != want || scope > 8*size {
				t.Fatalf("%v: got %v for /%d, want %v", client, got, scope, want)
			}
			for _, other := range clients {
				if its, _ := table.find(bitsOf(other)); its != found && netip.PrefixFrom(client, scope).Contains(other) {
					t.Fatalf("%v/%d holds %v, which differs", client, scope, other)
				}
			}
		}
	})
}

func TestClosestIsClosest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		place := rapid.Custom(func(t *rapid.T) point {
			return pointAt(wire.Location{Latitude: rapid.Float64Range(-90, 90).Draw(t, "north"), Longitude: rapid.Float64Range(-180, 180).Draw(t, "east")})
		})
		var a atlas
		for _, p := range rapid.SliceOfN(place, 1, 20).Draw(t, "sites") {
			a.sites = append(a.sites, ground{point: &p})
		}
		c, client := a.choose(func(int) bool { return true }), place.Draw(t, "client")
		got := a.sites[c.closest(&client)[0]].point
		for _, g := range a.sites {
			if client.distance(g.point) < client.distance(got) {
				t.Fatalf("%v is nearer than %v", g.point, got)
			}
		}
	})
}

func TestGeoIP(t *testing.T) {
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "City", IncludeReservedNetworks: true})
	if err != nil {
		t.Fatal(err)
	}
	country := mmdbtype.Map{"iso_code": mmdbtype.String("DE")}
	for network, record := range map[string]mmdbtype.Map{
		"20.0.0.0/12":   {"country": country, "location": mmdbtype.Map{"latitude": mmdbtype.Float64(52.5), "longitude": mmdbtype.Float64(13)}},
		"21.0.0.0/8":    {"country": country},
		"2001:db8::/40": {"country": mmdbtype.String("br"), "lat": mmdbtype.String("-23.5"), "lng": mmdbtype.String("-46")},
	} {
		_, block, _ := net.ParseCIDR(network)
		if err := tree.Insert(block, record); err != nil {
			t.Fatal(err)
		}
	}
	var file bytes.Buffer
	if _, err := tree.WriteTo(&file); err != nil {
		t.Fatal(err)
	}
	database, err := geo.Open(file.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	find := GeoIP(database)
	for client, want := range map[string]Place{
		"20.1.2.3":    {"DE", wire.Location{Latitude: 52.5, Longitude: 13}, true, 12},
		"21.1.2.3":    {Country: "DE", Bits: 8},
		"2001:db8::1": {"BR", wire.Location{Latitude: -23.5, Longitude: -46}, true, 40},
		"200.0.0.1":   {Bits: 1},
	} {
		address := netip.MustParseAddr(client)
		if got, found := find(address); got != want || found != (want.Country != "") {
			t.Errorf("%s: got %v, %v; want %v", client, got, found, want)
		}
		if allocations := testing.AllocsPerRun(1, func() { find(address) }); allocations > 0 {
			t.Errorf("%s: %v allocations", client, allocations)
		}
	}
}
