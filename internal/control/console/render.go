package console

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/bulkhead/bulkhead/internal/wire"
)

//go:embed views assets
var files embed.FS

// views are parsed on first use, since every role starts from the same binary.
var views = sync.OnceValues(func() (*template.Template, error) {
	return template.New("").Funcs(formats()).ParseFS(files, "views/*.html")
})

// view is what a page's template is given.
type view struct {
	Data any
	Who  wire.Token
	// Path and Query are those of the page's address.
	Path  string
	Query url.Values
	CSRF  string
}

// With returns the view with other data, for a template that needs both.
func (v view) With(data any) view {
	v.Data = data
	return v
}

// Link returns the page's address with some parameters changed. pairs are names and values.
func (v view) Link(pairs ...string) string {
	query := maps.Clone(v.Query)
	for pair := range slices.Chunk(pairs, 2) {
		query[pair[0]] = pair[1:]
	}
	return v.Path + "?" + query.Encode()
}

// Operator reports whether the token may do anything.
func (v view) Operator() bool { return v.Who.Scope == wire.ScopeOperator }

// Writer reports whether the token may change the tenants that it can see.
func (v view) Writer() bool { return v.Who.Scope != wire.ScopeReadOnly }

// Fleet reports whether the token sees the fleet, and every tenant.
func (v view) Fleet() bool { return v.Who.Scope != wire.ScopeTenant }

// frame is what the layout is given.
type frame struct {
	view
	Title, Section, Notice string
	Scripts                []string
	Live                   bool
	Body                   template.HTML
}

// link is an entry in the navigation.
type link struct{ Section, Label, Path string }

// Links returns the navigation.
func (f frame) Links() []link {
	shared := []link{{"incidents", "Incidents", prefix + "incidents"}, {"rollouts", "Rollouts", prefix + "rollouts"}, {"posture", "Posture", prefix + "posture"}}
	if !f.Fleet() {
		return append([]link{{"tenants", "Your site", tenantPath(f.Who.Tenant)}}, shared...)
	}
	return slices.Concat([]link{{"fleet", "Fleet", "/"}, {"tenants", "Tenants", prefix + "tenants"}, {"traffic", "Traffic", prefix + "traffic"}}, shared, []link{{"plan", "Plan", prefix + "plan"}})
}

func (v *visit) view(data any) view {
	return view{Data: data, Who: v.who, Path: v.r.URL.EscapedPath(), Query: v.r.URL.Query(), CSRF: v.session.Proof}
}

func execute(name string, data any) (string, error) {
	all, err := views()
	if err != nil {
		return "", err
	}
	var text bytes.Buffer
	if err := all.ExecuteTemplate(&text, name, data); err != nil {
		return "", fmt.Errorf("drawing the page: %w", err)
	}
	return text.String(), nil
}

// render returns one template's HTML.
func (v *visit) render(name string, data any) (string, error) { return execute(name, v.view(data)) }

// show answers with a whole page. It sends nothing if it fails.
func (v *visit) show(status int, p page, data any) error {
	body, err := v.render(p.view, data)
	if err != nil {
		return err
	}
	text, err := execute("layout", frame{
		view: v.view(nil), Title: cmp.Or(v.title, p.title), Section: p.section, Notice: v.takeNotice(),
		Scripts: p.scripts, Live: p.every > 0 && v.r.Method == http.MethodGet, Body: template.HTML(body), // A template has escaped it.
	})
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write([]byte(text))
	return nil
}
