package rules

import (
	"net/netip"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Sample makes s a request that has a value for most variables.
func Sample(s *match.Subject) *match.Subject {
	field := func(name, value string) match.Field { return match.Field{Name: []byte(name), Value: []byte(value)} }
	s.Reset()
	s.Method, s.Target, s.Authority = []byte("POST"), []byte("/a/b/c.html?q=1&r=%20"), []byte("taste.test")
	s.Host, s.Version, s.Socket = s.Authority, "1.1", netip.MustParseAddrPort("192.0.2.1:49152")
	s.Header = append(s.Header, field("Content-Type", "application/x-www-form-urlencoded"), field("Cookie", "a=1"))
	s.Response, s.Client = append(s.Response, field("Location", "/")), s.Socket.Addr()
	s.SetBody([]byte("a=1"))
	return s
}

// Exercise tries every condition and carries out every action, whether or not its rule
// matches. It calls step after each rule.
func (b *Book) Exercise(step func()) error {
	var subject match.Subject
	if err := b.program.Prepare(Sample(&subject), step); err != nil {
		return err
	}
	for _, set := range b.sets {
		for i := range set {
			b.program.Holds(set[i].test, Sample(&subject))
			set[i].exercise(&subject)
			step()
		}
	}
	return nil
}

func (r *Rule) exercise(s *match.Subject) {
	for _, changes := range [][]HeaderChange{r.RequestHeaders, r.ResponseHeaders} {
		var editor Editor
		editor.Apply(changes, s)
		editor.Finish()
	}
	if r.Redirect != nil {
		r.Redirect.AppendLocation(nil, s.Authority, s)
	}
	if r.Rewrite == nil {
		return
	}
	at := Routed{Path: new(route.Path), Match: route.Match{Wildcard: true, Fixed: 1}}
	at.Path.Parse(append(append([]byte("/"), r.Rewrite.source...), "x/y"...))
	if r.Rewrite.AppendQuery(nil, s); r.Rewrite.SetsPath() && r.Rewrite.Fits(at) {
		r.Rewrite.AppendPath(nil, at, s, new(route.Path))
	}
}

// Exercise fills in every page. It calls step after each.
func (p *Pages) Exercise(step func()) {
	for status, page := range p.byStatus {
		page.Fill(nil, nil, &Facts{Status: status, Path: []byte("/<a>"), Client: netip.IPv6Loopback()})
		step()
	}
}

// Probe exercises a rule and a page that are known to be good.
func Probe() error {
	rule := &fb.RuleT{
		HttpGroup: -1, HttpsGroup: -1, Redirect: &fb.RedirectT{Status: 302, Path: "/{url_path}"},
		ResponseHeaders: []*fb.HeaderChangeT{{Name: "X-Probe", Value: "{client_ip}"}},
	}
	img, err := image.Open(image.Encode(&fb.TenantT{
		Name: "probe", RuleSets: []*fb.RuleSetT{{Rules: []*fb.RuleT{rule}}},
		ErrorPages: []*fb.ErrorPageT{{Statuses: []uint16{502}, Body: []byte("{status}")}},
	}))
	if err != nil {
		return err
	}
	book, err := Load(&img.Tenant)
	if err != nil {
		return err
	}
	LoadPages(&img.Tenant).Exercise(func() {})
	return book.Exercise(func() {})
}
