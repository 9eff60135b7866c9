package signed

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

const host = "shop.example"

var now = time.Unix(1000, 0)

// policyOf has the keys k0, k1 and k2, of which k1 does not count.
func policyOf(t testing.TB, query, header, cookie bool) *Policy {
	source := fb.TenantT{Routes: []*fb.RouteT{{Signing: &fb.SigningT{
		Keys: []uint32{2, 0}, ExpiresName: Expires, KeyIdName: KeyID, SignatureName: Signature, InQuery: query, InHeader: header, InCookie: cookie,
	}}}}
	for _, id := range []string{"k0", "k1", "k2"} {
		source.SigningKeys = append(source.SigningKeys, &fb.SigningKeyT{Id: id, Secret: []byte("secret of " + id)})
	}
	builder := flatbuffers.NewBuilder(0)
	builder.Finish(source.Pack(builder))
	tenant, route := fb.GetRootAsTenant(builder.FinishedBytes(), 0), new(fb.Route)
	tenant.Routes(route, 0)
	p, err := NewPolicy(tenant, route.Signing(nil))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// byTheManual signs as docs/signed-urls.md says to.
func byTheManual(path, query, expires, id string) string {
	mac := hmac.New(sha256.New, []byte("secret of "+id))
	mac.Write([]byte(strings.Join([]string{host, path, query, expires, id}, "\n")))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// check returns the verdict, and what is left of the target and the header lines.
func check(p *Policy, target string, lines ...string) (Verdict, string) {
	var c Check
	text := c.Begin(p, nil, []byte(target))
	left := string(text)
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		if rest, stays := c.Field(&text, []byte(name), []byte(value)); stays {
			left += "|" + name + ": " + string(rest)
		}
	}
	return c.End([]byte(host), now), left
}

func TestOnlyWhatWasSignedPasses(t *testing.T) {
	p, good := policyOf(t, true, true, true), byTheManual("/a%20b", "x=1&y", "1001", "k0")
	params := "expires=1001&keyId=k0&signature=" + good
	for target, want := range map[string]Verdict{
		"/a%20b?x=1&y&" + params: Valid, "/a%20b?" + params + "&x=1&y": Valid,
		"/a%20b?signature=" + good + "&x=1&keyId=k0&y&expires=1001":                 Valid,
		"/?expires=1001&keyId=k2&signature=" + byTheManual("/", "", "1001", "k2"):   Valid,
		"/?expires=1001&keyId=k1&signature=" + byTheManual("/", "", "1001", "k1"):   Wrong,
		"/?expires=1000&keyId=k0&signature=" + byTheManual("/", "", "1000", "k0"):   Expired,
		"/?expires=never&keyId=k0&signature=" + byTheManual("/", "", "never", "k0"): Wrong,
		"/a%20b?x=1&y&expires=1002&keyId=k0&signature=" + good:                      Wrong,
		"/a%20b?x=1&y&expires=1001&keyId=k2&signature=" + good:                      Wrong,
		"/a%20b?x=1&y&expires=1001&keyId=k0&signature=" + strings.ToUpper(good):     Wrong,
		"/a%20b?x=1&y&expires=1001&keyId=k0&signature=" + good[:len(good)-1]:        Wrong,
		"/a%20b?x=1&y&expires=1001&keyId=k0&signature=":                             Missing,
		"/a%20b?x=1&y&expires=1001&signature=" + good:                               Missing,
		"/A%20b?x=1&y&" + params: Wrong, "//a%20b?x=1&y&" + params: Wrong, "/a%20b?x=2&y&" + params: Wrong, "/a%20b?y&x=1&" + params: Wrong,
		"/a%20b?x=1&y&z&" + params: Wrong, "/a%20b?x=1&y&%65xpires=9&" + params: Wrong, "/a%20b?x=1&y": Missing,
		"/a%20b?x=1&y&expires=1001&" + params: Repeated, "/a%20b?x=1&y&" + params + "&signature": Repeated,
	} {
		if got, _ := check(p, target); got != want {
			t.Errorf("%s: verdict %d, want %d", target, got, want)
		}
	}
}

func TestParametersComeWhereThePolicySaysAndGoNoFurther(t *testing.T) {
	good := byTheManual("/a", "", "1001", "k0")
	query := "/a?expires=1001&keyId=k0&signature=" + good
	headers := []string{"Expires: 1001", "KEYID: k0", "Accept: */*", "signature: " + good}
	cookies := []string{"cookie: expires=1001; id=7; keyId=\"k0\"; b=8", "Cookie: signature=" + good}
	all, inQuery := policyOf(t, true, true, true), policyOf(t, true, false, false)
	for _, c := range []struct {
		policy *Policy
		target string
		lines  []string
		want   Verdict
		left   string
	}{
		{all, query, nil, Valid, "/a"},
		{all, "/a", headers, Valid, "/a|Accept: */*"},
		{all, "/a", cookies, Valid, "/a|cookie: id=7; b=8"},
		{all, query, []string{"Cookie: signature=stale"}, Valid, "/a"},
		{all, "/a", append(headers, "Signature: "+good), Repeated, "/a|Accept: */*"},
		{inQuery, query, []string{"Cookie: expires=soon", "Signature: own"}, Valid, "/a|Cookie: expires=soon|Signature: own"},
		{inQuery, "/a", headers, Missing, "/a|" + strings.Join(headers, "|")},
		{policyOf(t, false, false, true), query, nil, Missing, query},
	} {
		if got, left := check(c.policy, c.target, c.lines...); got != c.want || left != c.left || c.policy.Taste() != nil {
			t.Errorf("%s %q: verdict %d, leaving %q; want %d, leaving %q", c.target, c.lines, got, left, c.want, c.left)
		}
	}
}

func FuzzWhatIsSignedPassesAndNothingElse(f *testing.F) {
	f.Add("/a?b=1&&expires=1", "&c")
	f.Add("/?&", "x")
	p := policyOf(f, true, true, true)
	key, _ := p.Key([]byte("k2"))
	f.Fuzz(func(t *testing.T, target, added string) {
		s := Sign(key, p.Names(), true, host, target, now.Add(time.Second))
		if got, left := check(p, s.String()); got != Valid || left != s.Target {
			t.Fatalf("%s: verdict %d, leaving %q", s, got, left)
		}
		if got, left := check(p, s.String()+added); got == Valid && left != s.Target {
			t.Fatalf("%s passes with %q after it", s, added)
		}
	})
}
