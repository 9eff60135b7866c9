package api

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
	"github.com/bulkhead/bulkhead/shard"
)

func seedOf(node string) []byte { return []byte("the secret behind the shards of " + node) }

func shardOn(node, tenant string) []int {
	return slices.Sorted(slices.Values(shard.Pick(seedOf(node), tenant, 4, 2)))
}

// muster reports as a node with four workers, all of them healthy until adjust says otherwise.
func (f *fixture) muster(node, site string, adjust func(*wire.Report)) {
	f.Helper()
	text, _ := f.call("POST /v1/feed/lookup", "{}", 200, "", asNode)
	report := wire.Report{
		NodeInfo: wire.NodeInfo{Site: site, Workers: 4, ShardSize: 2}, Workforce: new(wire.Workforce),
		ShardSeed: wire.SealShardSeed(parse[wire.Feed](text).Seed, node, seedOf(node)),
	}
	for i := range 4 {
		report.Workforce.Seats = append(report.Workforce.Seats, wire.Seat{Index: i, Health: wire.SeatHealthy})
	}
	if adjust != nil {
		adjust(&report)
	}
	f.call("PUT /v1/nodes/"+node+"/report", string(must(json.Marshal(report))), 204, "", asNode)
}

func read[T any](f *fixture, path string, headers ...string) T {
	f.Helper()
	text, _ := f.call("GET "+path, "", 200, "", headers...)
	if secret := seedOf("")[:30]; strings.Contains(text, string(secret)) || strings.Contains(text, base64.StdEncoding.EncodeToString(secret)) {
		f.Errorf("%s reveals a seed", path)
	}
	return parse[T](text)
}

func TestTheFleetAtAControlWithNoNode(t *testing.T) {
	onBothDatabases(t, func(f *fixture) {
		alone := httptest.NewServer(New(f.service, Options{NodeToken: "node"}))
		defer alone.Close()
		f.url = alone.URL
		var documents, others []string
		for i := range 60 {
			others = append(others, fmt.Sprintf("other-%02d", i))
			documents = append(documents, fmt.Sprintf(`{"document": {"name": %q, "domains": "%d.example.com", "origins": "http://127.0.0.1:9000"}}`, others[i], i))
		}
		f.call("POST /v1/apply", `{"put": [`+strings.Join(documents, ",")+`]}`, 200, "created")
		f.call("PUT /v1/tenants/shop", public(`"*.shop.test"`), 202, "")
		f.call("DELETE /v1/tenants/other-59", "", 202, "")
		others = others[:59]
		f.call("GET /v1/where/www.shop.test", "", 200, `"layers":[]`)
		f.call("GET /v1/tenants/shop/neighbours", "", 404, "no node")

		own := bearer(f.mint(`{"tenant": "shop"}`))
		spare := slices.IndexFunc([]int{0, 1, 2, 3}, func(w int) bool { return !slices.Contains(shardOn("b", "shop"), w) })
		// Each check reports afresh, since a node that is silent for some seconds is dead.
		report := func() {
			f.muster("a", "fra", nil)
			f.muster("b", "fra", func(r *wire.Report) {
				w := r.Workforce
				w.Seats[spare].Health, w.Seats[shardOn("b", "shop")[0]].Rate, r.Unfit = wire.SeatFrozen, 77, "it cannot taste other-03"
				w.Seats = append(w.Seats, wire.Seat{Role: "cell", Index: 5, Health: wire.SeatBusy, Tenants: 2}, wire.Seat{Role: "cell", Index: 6, Health: "novel"})
				w.Seated = []wire.Seated{
					{Tenant: "other-01", State: wire.Quarantined, Cells: []int{6}}, {Tenant: "other-02", State: wire.Suspected, Cells: []int{5}},
					{Tenant: "shop", State: wire.Suspected, Cells: []int{5}},
				}
			})
			f.muster("old", "ams", nil)
			f.muster("old", "ams", func(r *wire.Report) { *r = wire.Report{NodeInfo: wire.NodeInfo{Site: "ams"}} })
		}

		report()
		picture := read[wire.Picture](f, "/v1/fleet?tenant=shop")
		want := wire.FleetTally{
			Nodes: 3, Unfit: 1, Workers: map[wire.SeatHealth]int{wire.SeatHealthy: 7, wire.SeatFrozen: 1},
			Cells: map[wire.SeatHealth]int{wire.SeatBusy: 1, wire.SeatUnknown: 1},
		}
		if worst := picture.Items[0]; worst.Name != "b" || !slices.Equal(worst.Shard, shardOn("b", "shop")) || len(worst.Seats) != 6 ||
			!reflect.DeepEqual(picture.Total, want) || len(picture.Sites) != 2 || len(picture.Apart) != 3 {
			f.Errorf("got %+v", picture)
		}
		if page := read[wire.Picture](f, "/v1/fleet?site=fra&offset=1&limit=1"); page.Matching != 2 || len(page.Items) != 1 || page.Items[0].Name != "a" {
			f.Errorf("the second page is %+v", page)
		}
		if old := read[wire.Picture](f, "/v1/fleet?site=ams&tenant=shop").Items[0]; len(old.Seats) != 0 || old.Shard != nil {
			f.Errorf("a node that went back to an earlier release has %+v", old)
		}

		report()
		text, _ := f.call("GET /v1/fleet", "", 200, `"workers":{"healthy":4},"cells":{"busy":1}`, own)
		for _, leak := range []string{"other", "frozen", "unfit", "suspected", `"rate"`, `"tenants"`, `"index":6`} {
			if strings.Contains(text, leak) {
				f.Errorf("a tenant sees %s in %s", leak, text)
			}
		}
		f.call("GET /v1/fleet?tenant=other-01", "", 404, "no tenant", own)
		f.call("GET /v1/tenants/shop/neighbours", "", 403, "", own)
		f.call("GET /v1/where/1.example.com", "", 404, "does not serve", own)

		report()
		layers := []wire.Layer{{Node: "b", Site: "fra", Workers: shardOn("b", "shop"), Cells: []int{5}}, {Node: "a", Site: "fra", Workers: shardOn("a", "shop")}}
		if got := read[wire.Placement](f, "/v1/where/WWW.shop.test", own); !reflect.DeepEqual(got, wire.Placement{Tenant: "shop", Cells: 1, Layers: layers}) {
			f.Errorf("got %+v", got)
		}
		f.call("GET /v1/where/1.example.com", "", 200, `"quarantined":true`)

		var twins []string
		for _, name := range others {
			if slices.Equal(shardOn("a", name), shardOn("a", "shop")) && slices.Equal(shardOn("b", name), shardOn("b", "shop")) {
				twins = append(twins, name)
			}
		}
		census := read[wire.Census](f, "/v1/tenants/shop/neighbours")
		if census.Site != "fra" || census.Tenants != 59 || !reflect.DeepEqual(census.All, wire.CensusGroup{Count: len(twins), Sample: twins}) {
			f.Errorf("got %+v, want the twins %v", census, twins)
		}
		if all := read[wire.Census](f, "/v1/nodes/a/tenants?workers=3,0,1,2,2"); all.All.Count != 60 || all.None.Count != 0 {
			f.Errorf("on all workers are %+v", all)
		}
		f.call("GET /v1/nodes/a/tenants?workers=4", "", 422, "0 to 3")
		f.call("GET /v1/nodes/a/tenants", "", 422, "0 to 3")
		f.call("GET /v1/nodes/old/tenants?workers=0", "", 409, "upgrade")
		f.call("GET /v1/nodes/none/tenants?workers=0", "", 404, "no node")
		for _, bad := range []string{
			`{"workers": 4}`, `{"workers": 99999, "shard_size": 2}`,
			`{"workforce": {"seats": [{"index": 1}, {"index": 1}]}}`, `{"workforce": {"seats": [{"index": -1}]}}`, `{"workforce": {"seats": [{"index": 99999}]}}`,
		} {
			f.call("PUT /v1/nodes/a/report", bad, 422, "send what a node sends", asNode)
		}
	})
}
