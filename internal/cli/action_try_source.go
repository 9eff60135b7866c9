package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// subject is a tenant with the action that is to be tried. A lone script gets a tenant made
// up for it, so that it is held to the same limits, and has no written.
type subject struct {
	*tenant.Document
	action string
	// written is the document in which the action stands: the tenant's, or its template's.
	written *tenant.Parsed
}

func (c *actionTestCommand) subject(con *console, r *contract.Request) (*subject, error) {
	if info, err := os.Stat(c.File); tenant.IsTenantFile(c.File) || err == nil && info.IsDir() {
		return c.tenantSubject(con, r.URL.Hostname())
	}
	if c.ActionVersion != "" {
		return nil, errors.New("a script by itself has no versions; name the tenant file, or leave out --action-version")
	}
	code, err := tenant.ReadTextFile(c.File)
	if err != nil {
		return nil, fmt.Errorf("%s %w", c.File, err)
	}
	action := cmp.Or(c.Action, "test")
	return &subject{action: action, Document: &tenant.Document{
		Name: "test", Domains: []tenant.Domain{{Host: "example.com"}}, Origins: []tenant.Origin{{URL: "http://origin.example.com"}},
		Actions: map[string]tenant.EdgeAction{action: {Code: code}},
	}}, nil
}

func (c *actionTestCommand) tenantSubject(con *console, host string) (*subject, error) {
	s, err := readSource(con, []string{c.File})
	if err != nil {
		return nil, err
	} else if len(s.Errors) > 0 {
		(&findings{Errors: s.sorted().Errors}).print(con)
		return nil, errReported
	}
	host, _ = tenant.CanonicalHost(host)
	_, parent, _ := strings.Cut(host, ".")
	holder := cmp.Or(s.holderOf(host), s.holderOf("*."+parent))
	at := slices.IndexFunc(s.tenants, func(t *tenant.Parsed) bool { return &t.Document == holder || len(s.tenants) == 1 })
	if at < 0 {
		return nil, fmt.Errorf("%s has %s, and --url names the domain of none; give a whole URL, or one tenant's file", c.File, count(len(s.tenants), "tenant"))
	}
	found := &subject{Document: &s.tenants[at].Document, written: s.tenants[at]}
	if found.From != "" {
		at = slices.IndexFunc(s.templates, func(t *tenant.Parsed) bool { return t.Document.Template == found.From })
		if at < 0 {
			return nil, fmt.Errorf("tenant %s takes from the template %q, which is not in %s; name a folder that has both", found.Name, found.From, c.File)
		}
		if found.Actions == nil {
			found.written = s.templates[at]
		}
		found.Document = found.Inherit(&s.templates[at].Document)
	}
	return found, found.choose(c.Action)
}

func (s *subject) choose(action string) error {
	names := slices.Sorted(maps.Keys(s.Actions))
	switch {
	case len(names) == 0:
		return fmt.Errorf("tenant %s has no actions; add one under `actions`, or name a script's file", s.Name)
	case action == "" && len(names) > 1:
		return fmt.Errorf("tenant %s has several actions; choose one with --action: %s", s.Name, strings.Join(names, ", "))
	case action != "" && !slices.Contains(names, action):
		return fmt.Errorf("tenant %s has no action %s; it has %s", s.Name, tenant.Quote(action), strings.Join(names, ", "))
	}
	s.action = cmp.Or(action, names[0])
	return nil
}

// amend lays the flags over the tenant's own settings.
func (c *actionTestCommand) amend(s *subject) error {
	if c.Timeout != 0 {
		if c.Timeout < sandbox.MinTimeout || c.Timeout > sandbox.MaxTimeout {
			return fmt.Errorf("--timeout is %s; an action may have %s to %s", c.Timeout, sandbox.MinTimeout, sandbox.MaxTimeout)
		}
		action := s.Actions[s.action]
		action.Timeout = tenant.Duration(c.Timeout.Round(time.Microsecond))
		s.Actions[s.action] = action
	}
	// As in a tenant file, a secret loses the white space around it.
	return errors.Join(addEntries(&s.KV, "--kv", c.KV, strings.Clone), addEntries(&s.Secrets, "--secret", c.Secret, strings.TrimSpace))
}

// addEntries reads flags of the form NAME=VALUE or NAME=@FILE, and tidies a file's text. It
// never quotes what follows a name, which may be a secret.
func addEntries[V tenant.Value | tenant.Secret](to *map[string]V, flag string, entries []string, tidy func(string) string) error {
	for i, entry := range entries {
		name, value, found := strings.Cut(entry, "=")
		if !found {
			return fmt.Errorf("%s number %d has no value; write NAME=VALUE or NAME=@FILE", flag, i+1)
		}
		if file, named := strings.CutPrefix(value, "@"); named {
			text, err := tenant.ReadDataFile(file)
			if err != nil {
				return fmt.Errorf("the file of %s %s %w", flag, tenant.Quote(name), err)
			}
			value = tidy(text)
		}
		if *to == nil {
			*to = map[string]V{}
		}
		(*to)[name] = V(tenant.Value{Value: value})
	}
	return nil
}
