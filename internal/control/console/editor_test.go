package console

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The form works with no script, and whatever it does not apply it gives back.
func TestEditorForm(t *testing.T) {
	t.Parallel()
	s := startSite(t, control.Options{})
	const (
		path = prefix + "tenants/shop/edit"
		text = "domains: shop.test\nroutes:\n  - respond:\n      body: |\n        </textarea>%s\n"
	)
	saying := func(word string) string { return fmt.Sprintf(text, word) }
	// send posts a text as a browser does. Each field reads "name=value".
	send := func(status int, path, token, text string, fields ...string) answer {
		t.Helper()
		form, _ := url.ParseQuery(strings.Join(fields, "&"))
		form.Set("text", strings.ReplaceAll(text, "\n", "\r\n"))
		page := s.ask(status, path, form, "Authorization: Bearer "+token)
		if status != http.StatusSeeOther {
			s.shows(page, ">\n"+html.EscapeString(text)+"</textarea>")
		}
		return page
	}
	sealOf := func(page answer) string {
		return "apply=" + regexp.MustCompile(`name="apply" value="([^"]+)"`).FindStringSubmatch(page.text)[1]
	}
	stored := func(word string) {
		t.Helper()
		d, err := s.api.Get(t.Context(), wire.TenantRef("shop"))
		testkit.Check(t, err)
		if got := d.Routes[0].Respond.Body; got != "</textarea>"+word+"\n" {
			t.Errorf("the body is %q, want it to say %s", got, word)
		}
	}
	const operator = operatorSecret

	s.shows(send(200, prefix+"new-tenant", operator, saying("one"), "version=0"), "has no name")
	named := "name: shop\n" + saying("one")
	send(303, prefix+"new-tenant", operator, named, "version=0", sealOf(send(200, prefix+"new-tenant", operator, named, "version=0")))
	stored("one")

	two := sealOf(send(200, path, operator, saying("two"), "version=1"))
	s.shows(send(200, path, operator, saying("unseen"), "version=1", two), "What this changes")
	send(403, path, s.token(wire.TokenRequest{Scope: wire.ScopeReadOnly}), saying("two"), "version=1", two)
	send(403, path, s.token(wire.TokenRequest{Tenant: "other"}), saying("two"), "version=1", two)
	s.shows(send(413, path, operator, strings.Repeat("#", maxEditorBytes+1), "version=1"), "4 MiB")
	s.shows(send(200, path, operator, saying("two")+"template: app\n", "version=1"), `data-line="6"`, "makes the document a template")
	stored("one")
	send(303, path, operator, saying("two"), "version=1", two)

	// This text is of version 1 too, and has the same line changed.
	for _, field := range []string{"", "merge=2", "overwrite=1"} {
		s.shows(send(200, path, operator, saying("three"), "version=1", field), "the same lines", `!name="merge"`, `!name="apply"`)
	}
	page := send(200, path, operator, saying("three"), "version=1", "overwrite=2")
	s.shows(page, `name="version" value="2"`, "two</del>")
	stored("two")
	send(303, path, operator, saying("three"), "version=2", sealOf(page))
	stored("three")

	_, err := s.api.Delete(t.Context(), wire.TenantRef("shop"))
	testkit.Check(t, err)
	s.shows(send(200, path, operator, saying("four"), "version=3"), "It was deleted")
	send(303, path, operator, saying("four"), "version=0", sealOf(send(200, path, operator, saying("four"), "version=3", "overwrite=4")))
	stored("four")
}

func TestDifferenceNumbersItsLines(t *testing.T) {
	t.Parallel()
	listing := func(count, changed int) *tenant.Document {
		d := new(tenant.Document)
		for i := range count {
			d.Domains = append(d.Domains, tenant.Domain{Host: fmt.Sprint("h", i)})
		}
		d.Domains[changed].Host = "@@ +1"
		return d
	}
	d, err := differenceOf(listing(30, 0), listing(30, 20))
	testkit.Check(t, err)
	var got []string
	for _, line := range d.Lines {
		if line.Sign != " " {
			got = append(got, fmt.Sprint(line.Sign, line.Number))
		}
	}
	if strings.Join(got, " ") != "-0 +2 @0 -0 +22" || d.Added != 2 || d.Removed != 2 {
		t.Errorf("got %v in %+v", got, d)
	}
	if d, err = differenceOf(nil, listing(shownDifference+9, 0)); err != nil || len(d.Lines) != shownDifference || d.Cut != 10 {
		t.Errorf("a long one has %d lines and %d cut: %v", len(d.Lines), d.Cut, err)
	}
}
