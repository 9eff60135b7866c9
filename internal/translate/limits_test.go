package translate

import (
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

func limited(limits tenant.Limits) *tenant.Document {
	return &tenant.Document{Name: "a", Origins: oneOrigin, Limits: &limits}
}

func TestLimitsAndFaultsAreCheckedAndReachTheImage(t *testing.T) {
	refused(t, limited(tenant.Limits{Egress: []string{"10.0.0.0/8", "intranet"}}), "limits.egress[1]", "such as 10.1.0.0/16")
	refused(t, limited(tenant.Limits{Egress: make([]string, maxEgress+1)}), "limits.egress", "may have 256")
	refused(t, limited(tenant.Limits{Connections: -1}), "limits.connections", "1 to 100000000")
	refused(t, limited(tenant.Limits{Cache: -1}), "limits.cache", "cache cannot be")
	refused(t, &tenant.Document{Name: "a", Origins: oneOrigin, Fault: "crash_latter"}, "fault", `did you mean "crash_later"`)

	d := limited(tenant.Limits{Egress: []string{"fd12::7", "10.1.2.3/8", "10.0.0.0/8"}})
	d.Fault = tenant.CrashLater
	out := must(image.Open(must(Image(d, Inputs{Release: "r", Restricted: true})))).UnPack()
	if !slices.Equal(out.Egress, []string{"10.0.0.0/8", "fd12::7/128"}) || !slices.Equal(out.Needs, []string{image.NeedsEgress}) ||
		!out.Restricted || out.Release != "r" || out.Fault != d.Fault {
		t.Errorf("got %+v", out)
	}
}

// Nothing is dialled here.
func TestCheckRestricted(t *testing.T) {
	for hosts, want := range map[string][2]bool{ // refused without a grant, and with one
		"origin.example.com localhost.example.com 11.0.0.1 [2600::1] 203.0.113.7 0xb000001":            {false, false},
		"127.0.0.1 [::ffff:7f00:1] 0x7f000001 0177.0x1 127.0.0.0x1 LOCALHOST. a.localhost １２７.0.0.0x1": {true, false},
		"10.0.0.7 [::1] [fd00::1] [64:ff9b::127.0.0.1] [2002:7f00:1::] 100.64.0.1 0xa000007":           {true, true},
	} {
		for host := range strings.FieldsSeq(hosts) {
			for i, limits := range []*tenant.Limits{nil, {Egress: []string{"127.0.0.0/8"}}} {
				group := tenant.OriginGroup{Origins: []tenant.Origin{{URL: "http://a"}, {URL: "http://" + host + ":81"}}}
				problems := CheckRestricted(&tenant.Document{Name: "a", OriginGroups: map[string]tenant.OriginGroup{"g": group}, Limits: limits})
				if (problems != nil) != want[i] ||
					want[i] && (problems[0].Path != "origin_groups.g.origins[1].url" || !strings.Contains(problems[0].Message, "limits.egress")) {
					t.Errorf("%s with %v: %v", host, limits, problems)
				}
			}
		}
	}
}
