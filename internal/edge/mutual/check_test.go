package mutual

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func newCheck(t *testing.T, config fb.ClientCheckT) *Check {
	builder := flatbuffers.NewBuilder(0)
	builder.Finish(config.Pack(builder))
	check, err := NewCheck(fb.GetRootAsClientCheck(builder.FinishedBytes(), 0))
	testkit.Check(t, err)
	return check
}

func presented(t *testing.T, pair testkit.Pair) []*x509.Certificate {
	chain, err := x509.ParseCertificates(slices.Concat(pair.TLS.Certificate...))
	testkit.Check(t, err)
	return chain
}

func TestFlaws(t *testing.T) {
	t.Parallel()
	root := testkit.NewAuthority(t)
	issuers := []*testkit.Authority{root.Intermediate(t)}
	for i := range 3 {
		issuers = append(issuers, issuers[i].Intermediate(t))
	}
	fallen := root.Intermediate(t)
	revocation := image.NewRevocation(root.TLS.Leaf.RawSubject, fallen.TLS.Leaf.SerialNumber)
	check := newCheck(t, fb.ClientCheckT{Ca: root.TLS.Leaf.Raw, Revoked: revocation[:]})
	for name, c := range map[string]struct {
		pair testkit.Pair
		want Flaw
	}{
		"no stated use":         {root.Sign(t, &x509.Certificate{}), Sound},
		"five deep, any order":  {issuers[2].Issue(t, "a").With(issuers[0], root, issuers[2], issuers[1]), Sound},
		"six deep":              {issuers[3].Issue(t, "a").With(issuers...), TooDeep},
		"an issuer left out":    {issuers[0].Issue(t, "a"), Untrusted},
		"signed by a leaf":      {(&testkit.Authority{Pair: root.Issue(t, "a")}).Issue(t, "b"), Untrusted},
		"a server's":            {root.Sign(t, &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}), WrongUse},
		"not yet valid":         {root.Sign(t, &x509.Certificate{NotBefore: time.Now().Add(time.Hour)}), Expired},
		"under a revoked CA":    {fallen.Issue(t, "a").With(fallen), Revoked},
		"its serial, elsewhere": {issuers[0].Sign(t, &x509.Certificate{SerialNumber: fallen.TLS.Leaf.SerialNumber}).With(issuers[0]), Sound},
	} {
		if got := check.Judge(presented(t, c.pair), time.Now()).Flaw; got != c.want {
			t.Errorf("%s: flaw %d, want %d", name, got, c.want)
		}
	}
	brief := root.Sign(t, &x509.Certificate{NotAfter: time.Now().Add(time.Hour)})
	if verdict := check.Judge(presented(t, brief), time.Now()); verdict.Lapsed(time.Now()) || !verdict.Lapsed(time.Now().Add(2*time.Hour)) {
		t.Errorf("the verdict lasts until %v", verdict.Until)
	}
	testkit.Check(t, check.Try())
	testkit.Check(t, newCheck(t, fb.ClientCheckT{}).Try())
	testkit.Check(t, Probe())
}

func TestNames(t *testing.T) {
	t.Parallel()
	root := testkit.NewAuthority(t)
	check := newCheck(t, fb.ClientCheckT{Ca: root.TLS.Leaf.Raw, Names: []string{"Alice", "*.Fleet.example", "spiffe://x/a", "b@example.com"}})
	for i, c := range []struct {
		template x509.Certificate
		want     Flaw
	}{
		{x509.Certificate{Subject: pkix.Name{CommonName: "Alice"}}, Sound},
		{x509.Certificate{Subject: pkix.Name{CommonName: "Alice2"}}, WrongName},
		{x509.Certificate{DNSNames: []string{"other", "A.fleet.example"}}, Sound},
		{x509.Certificate{DNSNames: []string{"fleet.example", "a.b.fleet.example", "localhost"}}, WrongName},
		{x509.Certificate{URIs: []*url.URL{{Scheme: "spiffe", Host: "x", Path: "/a"}}}, Sound},
		{x509.Certificate{URIs: []*url.URL{{Scheme: "spiffe", Host: "x", Path: "/A"}}}, WrongName},
		{x509.Certificate{EmailAddresses: []string{"b@example.com"}}, Sound},
		{x509.Certificate{}, WrongName},
	} {
		if got := check.Judge(presented(t, root.Sign(t, &c.template)), time.Now()).Flaw; got != c.want {
			t.Errorf("case %d: flaw %d, want %d", i, got, c.want)
		}
	}
}

func TestEveryFieldOfAnIdentityIsOneThatClientsCannotSend(t *testing.T) {
	t.Parallel()
	root := testkit.NewAuthority(t)
	for _, field := range describe(presented(t, root.Issue(t, "a").With(root)), true) {
		cgi := message.NewField([]byte(strings.ToUpper(strings.ReplaceAll(string(field.Name), "-", "_"))), nil)
		if field.Known != message.Forwarding || cgi.Known != message.Forwarding || !Claims(field) || !Claims(cgi) {
			t.Errorf("a client could send %s", field.Name)
		}
	}
}

func FuzzEscapedTextIsAHeaderValueAndReadsBack(f *testing.F) {
	f.Add(" a\r\nb: é,%41\x00\x7f ")
	f.Fuzz(func(t *testing.T, text string) {
		escaped := string(appendEscaped(nil, text, ","))
		back, err := url.PathUnescape(escaped)
		if err != nil || back != text || strings.TrimSpace(escaped) != escaped ||
			strings.ContainsFunc(escaped, func(r rune) bool { return r < ' ' || r > '~' || r == ',' }) {
			t.Errorf("%q became %q", text, escaped)
		}
	})
}

func TestSerialsHaveWholeBytes(t *testing.T) {
	for serial, want := range map[int64]string{1: "01", 0xabc: "0abc", 0x8000: "8000"} {
		if got := string(serialText(big.NewInt(serial))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
