package store

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// certifiedFor returns an image whose certificate ends in some hours. For 0 it has none.
func certifiedFor(t *testing.T, version uint64, hours time.Duration) []byte {
	in := translate.Inputs{Version: version, Release: "r"}
	if hours != 0 {
		pair := testkit.NewAuthority(t).Sign(t, &x509.Certificate{DNSNames: []string{"a.test"}, NotAfter: time.Now().Add(hours * time.Hour)})
		in.Managed = map[string]tenant.KeyPair{"a.test": {Cert: pair.Cert, Key: pair.Key}}
	}
	data, err := translate.Image(&tenant.Document{Name: "shop", Domains: []tenant.Domain{{Host: "a.test"}}, Routes: []tenant.Route{{Respond: &tenant.Respond{}}}}, in)
	testkit.Check(t, err)
	return data
}

func wantCertified(t *testing.T, data []byte, version uint64, hours time.Duration) {
	t.Helper()
	img, err := image.Open(data)
	testkit.Check(t, err)
	var domain fb.Domain
	img.Domains(&domain, 0)
	var left time.Duration
	if end := endOf(img, &domain); !end.IsZero() {
		left = time.Until(end).Round(time.Hour) / time.Hour
	}
	if img.Version() != version || left != hours || img.KeyPairsLength() > 1 {
		t.Errorf("got version %d with %d hours and %d pairs, want %d with %d", img.Version(), left, img.KeyPairsLength(), version, hours)
	}
}

func TestFallbacksFollowCertificatesButNotRenewalsTheTime(t *testing.T) {
	t.Parallel()
	s := prepared(t)
	commit := func(version uint64, hours time.Duration, good bool) {
		testkit.Check(t, s.Commit([]Change{{Tenant: "shop", Image: certifiedFor(t, version, hours), Good: good}}, unheard))
	}
	commit(1, -1, true)
	commit(2, 0, false)
	commit(3, 5, false)
	committed := s.committed("shop")
	commit(3, 9, false)
	wantCertified(t, s.Previous("shop"), 2, 9)
	wantCertified(t, s.LastGood("shop"), 1, 9)
	if got := s.committed("shop"); !got.Equal(committed) {
		t.Errorf("a renewal moved the release's time from %v to %v", committed, got)
	}
	commit(4, -2, false)
	wantCertified(t, s.Previous("shop"), 3, 9)
}

func TestOnlyWhatControlLacksIsMended(t *testing.T) {
	t.Parallel()
	present, err := image.Open(certifiedFor(t, 2, 9))
	testkit.Check(t, err)
	mend := func(hours time.Duration, awaiting ...string) []byte {
		return MendCertificates(certifiedFor(t, 1, hours), present, awaiting, time.Now())
	}
	wantCertified(t, mend(-1), 1, 9)
	wantCertified(t, mend(0, "a.test"), 1, 9)
	wantCertified(t, mend(0), 1, 0)
	wantCertified(t, mend(5), 1, 5)
}
