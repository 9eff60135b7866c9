package translate

import (
	"slices"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func listed(url string, lists tenant.Egress) *tenant.Document {
	return &tenant.Document{Name: "a", Domains: []tenant.Domain{{Host: "a.test"}}, Origins: []tenant.Origin{{URL: url}}, Egress: &lists}
}

func TestEgressListsAreChecked(t *testing.T) {
	for entry, fix := range map[string]string{
		"https://a.test": "only its host", "10.0.0.0/33": "such as", "fe80::1%eth0": "zone", "a.test:80-90": "1 to 65535", "a*.test": "misplaced *", "10.0.0": "four numbers",
	} {
		refused(t, listed("http://b.test", tenant.Egress{Deny: []string{entry}}), "egress.deny[0]", fix)
	}
	refused(t, listed("http://b.test", tenant.Egress{Allow: []string{}}), "egress.allow", "empty")
	refused(t, listed("http://b.test", tenant.Egress{Deny: make([]string, maxListEntries+1)}), "egress.deny", "may have 1000")
	refused(t, listed("http://DB.test.", tenant.Egress{Deny: []string{"db.TEST"}}), "origins[0].url", "db.test:80 is refused by db.test in egress.deny")
	refused(t, listed("http://0x7f000001", tenant.Egress{Deny: []string{"127.0.0.0/8"}}), "origins[0].url", "127.0.0.0/8")
	d := listed("http://10.0.0.1", tenant.Egress{Allow: []string{"*"}})
	d.Limits = &tenant.Limits{EgressAllow: []string{"*.test"}}
	refused(t, d, "origins[0].url", "nothing in limits.egress_allow")
}

func TestOnlyImagesWithListsNeedThem(t *testing.T) {
	for _, lists := range []tenant.Egress{{IDVersion: 2, Deny: []string{}}, {Allow: []string{"10.0.0.0/8"}}} {
		data, err := Image(listed("http://b.test", lists), Inputs{})
		testkit.Check(t, err)
		img, err := image.Open(data)
		testkit.Check(t, err)
		if needs := img.UnPack().Needs; slices.Contains(needs, image.NeedsEgressLists) != (lists.Allow != nil) {
			t.Errorf("%v needs %v", lists, needs)
		}
	}
}

func TestANewIDKeepsTheTemplatesLists(t *testing.T) {
	template := &tenant.Document{Template: "app", Egress: &tenant.Egress{Deny: []string{"b.test"}}}
	refused(t, listed("http://b.test", tenant.Egress{IDVersion: 2}).Inherit(template), "origins[0].url", "egress.deny")
}
