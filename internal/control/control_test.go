package control

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, options Options) *Service {
	t.Helper()
	if options.Data == "" {
		options.Data = t.TempDir()
	}
	options.Logger = slog.New(slog.DiscardHandler)
	options.Domains.Unproved = !options.Domains.Resolver.IsValid() // no test asks public DNS
	s, err := Open(t.Context(), options)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func site(name string, hosts ...string) wire.Put {
	d := tenant.Document{Name: name, Origins: []tenant.Origin{{URL: "http://127.0.0.1:9000"}}}
	for _, host := range hosts {
		d.Domains = append(d.Domains, tenant.Domain{Host: host})
	}
	return wire.Put{Document: d}
}

// app is a template with one origin group.
func app(group string) wire.Put {
	return wire.Put{Document: tenant.Document{Template: "app", OriginGroups: map[string]tenant.OriginGroup{
		group: {Origins: []tenant.Origin{{URL: "http://127.0.0.1:9000"}}},
	}}}
}

// member is a tenant of app. With a group, it is valid only while app has it.
func member(name, group string) wire.Put {
	put := site(name, name+".example.com")
	put.Document.From, put.Document.Origins = "app", nil
	put.Document.Routes = []tenant.Route{{Paths: []string{"/*"}, OriginGroup: group}}
	return put
}

func puts(list ...wire.Put) wire.ApplyRequest { return wire.ApplyRequest{Put: list} }

// apply makes a batch, whose outcomes must be those in want.
func apply(t *testing.T, s *Service, request wire.ApplyRequest, want string) []wire.Result {
	t.Helper()
	results := must(s.Apply(t.Context(), request)).Results
	var got []string
	for _, result := range results {
		got = append(got, string(result.Outcome))
	}
	if strings.Join(got, " ") != strings.TrimSpace(want) {
		t.Fatalf("want %s, got %+v", want, results)
	}
	return results
}

// logged is an entry of the feed, with its template applied.
type logged struct {
	wire.Entry
	Tenant *tenant.Document
}

// entries lands all that is rolling, and reads the whole feed after a position.
func entries(s *Service, after uint64) (all []logged) {
	(&fakeFleet{s: s, nodes: []*fakeNode{newFakeNode("edge", 0)}}).settle()
	for {
		page := must(s.Feed(context.Background(), wire.FeedRequest{Log: epoch(s), After: after}))
		for _, entry := range page.Entries {
			if all = append(all, logged{Entry: entry}); !entry.Deletes() {
				all[len(all)-1].Tenant = must(page.Documents().Of(&entry))
			}
		}
		if after = page.Next; after == page.Head {
			return all
		}
	}
}

func epoch(s *Service) string { return must(s.Feed(context.Background(), wire.FeedRequest{})).Log }

// isOperator reports whether secret is a token of operator scope.
func (s *Service) isOperator(secret string) bool {
	token, _ := s.Authenticate(context.Background(), secret)
	return token.Scope == wire.ScopeOperator
}

func head(s *Service) uint64 { return must(s.Status(context.Background())).Head }

func TestOperatorTokenAcrossStarts(t *testing.T) {
	data := t.TempDir()
	path := filepath.Join(data, tokenFile)
	inFile := func() string {
		text, _ := os.ReadFile(path)
		return strings.TrimSpace(string(text))
	}
	start := func(token string) *Service {
		s := open(t, Options{Data: data, Token: token})
		check(t, s.Close())
		return s
	}

	s := start("")
	first := inFile()
	if !s.isOperator(first) || s.isOperator("") || must(os.Stat(path)).Mode().Perm() != 0o600 {
		t.Fatal("a first start must write a private token that works")
	}
	if !start("").isOperator(first) {
		t.Error("a restart changed the token")
	}
	check(t, os.Remove(path))
	if s = start(""); s.isOperator(first) || !s.isOperator(inFile()) {
		t.Error("a lost token must be replaced")
	}
	second := inFile()
	if s = start("given"); s.isOperator(second) || !s.isOperator("given") || inFile() != "" {
		t.Error("a given token must replace the generated one, and its file")
	}
	if !start("").isOperator("given") || inFile() != "" {
		t.Error("a given token must outlast a start without it")
	}
}

func TestLostRootFileComesBack(t *testing.T) {
	data := t.TempDir()
	path := filepath.Join(data, rootFile)
	check(t, open(t, Options{Data: data}).Close())
	root := string(must(os.ReadFile(path)))
	check(t, os.Remove(path))
	open(t, Options{Data: data})
	if string(must(os.ReadFile(path))) != root || strings.Contains(root, "PRIVATE") || must(os.Stat(path)).Mode().Perm() != 0o644 {
		t.Error("ca.pem must hold the same public root, readable by all")
	}
}
