package control

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/acme"
	"github.com/bulkhead/bulkhead/internal/control/issuance"
	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const steeredZone = "edge.example.net"

// steerer is a DNS server, as far as control goes.
type steerer struct {
	s       *Service
	request wire.FleetRequest
}

func newSteerer(s *Service, name string) *steerer {
	return &steerer{s, wire.FleetRequest{Server: name, SteeringState: wire.SteeringState{Domain: steeredZone}}}
}

// ask returns once control has stored the request too.
func (d *steerer) ask(wait time.Duration) wire.Fleet {
	fleet := must(d.s.SteeringFleet(context.Background(), d.request, wait))
	d.request.Tag = fleet.Tag
	<-d.s.writeNotice(func(*store.Tx) error { return nil }).done
	return fleet
}

func placed(site, ip string) wire.Report {
	return wire.Report{NodeInfo: wire.NodeInfo{Site: site, Presence: wire.Presence{Endpoints: []wire.Endpoint{{IP: ip, Probe: []string{ip + ":80"}}}}}}
}

func failsWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("want an error with %q, got %v", text, err)
	}
}

func TestDNSServersFollowTheFleetThroughAnyControl(t *testing.T) {
	testkit.Databases(t, func(t *testing.T, url string) {
		options, clock := stillClock(Options{Database: url, KeyFile: filepath.Join(t.TempDir(), "key")})
		s, ctx := open(t, options), t.Context()
		other := s
		if url != "" {
			other = open(t, options)
		}
		report := placed("ams", "127.0.0.2")
		check(t, s.Report(ctx, "a", report))
		check(t, s.Report(ctx, "older", wire.Report{NodeInfo: wire.NodeInfo{PublicIP: "::1"}}))
		check(t, s.Report(ctx, "private", wire.Report{}))
		dead, server := newSteerer(s, "dead"), newSteerer(other, "ns")
		first := server.ask(0)
		if len(first.Nodes) != 2 || fmt.Sprint(first.Nodes[1].Endpoints, first.Unaddressed) != "[{::1 [[::1]:80 [::1]:8080]}] [private]" || len(first.Key) == 0 {
			t.Fatalf("the fleet: %+v", first)
		}
		if tag := dead.ask(0).Tag; tag != first.Tag {
			t.Errorf("two controls give the tags %s and %s", tag, first.Tag)
		}

		clock.Add(wire.DNSServerTimeout.Milliseconds() + 1)
		report.Peak.Rate, report.Unfit, report.Serves = 7, "its disk is full", []string{}
		check(t, s.Report(ctx, "a", report))
		apply(t, s, puts(site("shop", "shop.example.com")), "created")
		if same := server.ask(0); same.Tag != first.Tag || same.Nodes != nil || same.Key != nil {
			t.Errorf("after a report, a death and a change to a tenant: %+v", same)
		}

		// Publishing waits for the live server's receipt, and for no other.
		published := make(chan func(), 1)
		go func() { published <- must(s.publishText(ctx, wire.TextRecord{Name: "x." + steeredZone, Value: "v"})) }()
		server.request.Brief = true
		testkit.Eventually(t, "the server is sent the text", func() bool {
			fleet := server.ask(time.Minute)
			return len(fleet.Texts) == 1 && fleet.SameCritical
		})
		if len(published) > 0 {
			t.Error("publishing returned before the receipt")
		}
		server.ask(0)
		testkit.Receive(t, "publishing", published)
		clock.Add(wire.ChallengeLasts.Milliseconds())
		testkit.Eventually(t, "a text that nobody withdraws ends", func() bool {
			fleet := server.ask(0)
			return fleet.Nodes != nil && len(fleet.Texts) == 0
		})

		failsWith(t, s.Forget(ctx, "ns"), "is running")
		if servers := must(s.Status(ctx)).DNSServers; len(servers) != 2 || servers[0].Live || !servers[1].Live {
			t.Errorf("the servers: %+v", servers)
		}
		check(t, s.Forget(ctx, "dead"))
		check(t, s.Forget(ctx, "older"))
		check(t, s.Report(ctx, "a", placed("fra", "127.0.0.2")))
		if nodes := server.ask(0).Nodes; len(nodes) != 1 || nodes[0].Site != "fra" {
			t.Errorf("after a move and a removal: %+v", nodes)
		}
		clock.Add(wire.DNSServerKept.Milliseconds() + 1)
		if servers := must(s.Steering(ctx)).DNSServers; len(servers) != 0 {
			t.Errorf("after a day: %+v", servers)
		}

		_, err := s.Drain(ctx, wire.DrainRequest{DrainTarget: wire.DrainTarget{Name: "fra"}, Confirm: true})
		check(t, err)
		page := must(other.Notices(ctx, wire.NoticeRequest{Node: "a", Site: "fra", Drained: new(false)}, 0))
		if page.Drained == nil || !*page.Drained || !server.ask(0).Nodes[0].Drained {
			t.Error("the node or the server is not told of a drain")
		}
	})
}

func TestUnsoundSteeringIsRefused(t *testing.T) {
	t.Parallel()
	s := open(t, Options{})
	for fix, presence := range map[string]wire.Presence{
		"--public-ip fewer": {Endpoints: make([]wire.Endpoint, wire.MaxEndpoints+1)},
		"--public-ip":       {Endpoints: []wire.Endpoint{{IP: "fe80::1%eth0"}}},
		"--probe":           {Endpoints: []wire.Endpoint{{IP: "::1", Probe: []string{"example.com:80"}}}},
		"--location":        {Location: &wire.Location{Latitude: 91}},
		"--serves":          {Serves: []string{"Holland"}},
		"--capacity":        {Capacity: -1},
	} {
		failsWith(t, s.Report(t.Context(), "a", wire.Report{NodeInfo: wire.NodeInfo{Presence: presence}}), fix)
	}
	for fix, request := range map[string]wire.FleetRequest{
		"--name":   {SteeringState: wire.SteeringState{Domain: steeredZone}},
		"--domain": {Server: "ns", SteeringState: wire.SteeringState{Domain: "a..b"}},
	} {
		_, err := s.SteeringFleet(t.Context(), request, 0)
		failsWith(t, err, fix)
	}
	server := newSteerer(s, "ns")
	server.request.Tag = "999.future.tag"
	if server.ask(0); must(s.Steering(t.Context())).DNSServers[0].Applied != 0 {
		t.Error("a tag that the store never gave counts as a receipt")
	}
}

func TestRecordsNameTheDNSServersZone(t *testing.T) {
	t.Parallel()
	s := open(t, Options{})
	spare := placed("", "127.0.0.3")
	spare.Standby = time.Hour
	check(t, s.Report(t.Context(), "a", placed("", "127.0.0.2")))
	check(t, s.Report(t.Context(), "spare", spare))
	newSteerer(s, "ns").ask(0)
	on, updated := acme.Options{Issuers: make([]acme.Issuer, 1)}, acme.Options{Issuers: make([]acme.Issuer, 1), DNS: new(acme.RFC2136)}
	own := func(host string) string { return issuance.DelegationLabel("shop", host) + "." + steeredZone }
	for _, c := range []struct {
		tenant, host, edgeHost string
		acme                   acme.Options
		want                   string
	}{
		{"shop", "www.shop.example", "", acme.Options{}, "shop." + steeredZone},
		{"shop", "www.shop.example", steeredZone, on, "shop." + steeredZone + " " + own("www.shop.example") + "?"},
		{"shop", "www.shop.example", "lb.example.org", acme.Options{}, "lb.example.org"},
		{"shop", "shop.example", "", acme.Options{}, "127.0.0.2"},
		{"shop", "*.w.example", "", on, "shop." + steeredZone + " " + own("w.example")},
		{"shop", "*.w.example", "lb.example.org", updated, "lb.example.org _" + digestOf("w.example") + ".lb.example.org"},
		{"shop", "shop." + steeredZone, "", on, ""},
		{"a..b", "www.odd.example", "", acme.Options{}, steeredZone},
	} {
		var got []string
		check(t, s.store.Read(t.Context(), func(tx *store.Tx) error {
			d := (&Service{options: Options{ACME: c.acme, Domains: DomainOptions{EdgeHost: c.edgeHost}}}).newDescriber(tx)
			for _, r := range must(d.records(&store.Domain{Tenant: c.tenant, Host: c.host})) {
				got = append(got, r.Value+map[bool]string{true: "?"}[r.Optional])
			}
			return nil
		}))
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s under %q: got %q, want %q", c.host, c.edgeHost, got, c.want)
		}
	}
}

// BenchmarkFleetPoll is a request of a DNS server that has the fleet, with ten standby nodes among the others.
func BenchmarkFleetPoll(b *testing.B) {
	for _, nodes := range []int{200, 2000} {
		s, ctx := open(b, Options{}), b.Context()
		check(b, s.admitDelay(ctx, time.Hour))
		report := placed("ams", "127.0.0.2")
		check(b, s.store.Write(ctx, func(tx *store.Tx) (err error) {
			for i := 0; i < nodes && err == nil; i++ {
				n := store.Node{NodeStatus: wire.NodeStatus{Name: fmt.Sprint("n", i), NodeInfo: report.NodeInfo, Reported: s.now()}}
				if i < 10 {
					n.Standby = time.Hour
				}
				err = tx.SaveNode(&n)
			}
			return err
		}))
		server := newSteerer(s, "ns")
		server.ask(0)
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				server.ask(0)
			}
		})
	}
}
