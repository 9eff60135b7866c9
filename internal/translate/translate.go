// Package translate turns a tenant into an image, and holds every rule about
// what a tenant may say.
//
// Check and Image walk a document with the same code, so what Check accepts
// translates and loads. Neither reads the clock, the disk or the network: a
// tenant that was valid once stays valid, even when its certificate expires.
package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of one tenant. docs/tenant-file.md lists them.
const (
	maxName     = 63
	maxDomains  = 25_000
	maxOrigins  = 1000
	maxRoutes   = 10_000
	maxPatterns = 200_000
)

// Bounds on the bytes that parts of an image take.
const (
	// tableSize covers a table's fixed fields, offsets and padding.
	tableSize = 128
	// managedSize is kept free for each managed certificate and its key.
	managedSize = 2048
)

// Check returns what is wrong with a tenant that has its template applied, or
// with a template. In a template, or a tenant whose From is still set, it leaves
// out what depends on the other half. It takes a redacted key on trust.
func Check(d *tenant.Document) []tenant.Problem {
	t := translation{partial: d.Template != "" || d.From != "", trustRedacted: true}
	t.document(d)
	return t.problems
}

// Inputs are what an image holds besides its document.
type Inputs struct {
	Version uint64
	Release string
	// Life tells apart the tenants that have had this name.
	Life uint64
	// Lineage says whose tunnels the tenant has.
	Lineage uint64
	// Seed is the fleet's secret. Without it, the image has no edge id and no secret.
	Seed []byte
	// Restricted holds origins to public addresses and the ranges in the tenant's limits.
	Restricted bool
	// Managed supplies, by canonical host, the pair to serve in place of any of the domain's own.
	Managed map[string]tenant.KeyPair
	// Withheld are the hosts that the tenant has yet to prove. The image leaves them out.
	Withheld []string
}

// Image returns the image of a tenant that has its template applied. The same
// document and inputs give the same bytes.
func Image(d *tenant.Document, in Inputs) ([]byte, error) {
	if d.Template != "" || d.From != "" {
		return nil, errors.New("only a tenant with its template applied has an image")
	}
	t := translation{managed: in.Managed}
	t.document(d)
	if len(t.problems) > 0 {
		return nil, refusal(t.problems)
	}
	t.withhold(in.Withheld)
	t.credentials(d, in)
	t.out.Version, t.out.Release, t.out.Life, t.out.Restricted = in.Version, in.Release, in.Life, in.Restricted
	t.out.Lineage = in.Lineage
	if in.Restricted {
		t.need(image.NeedsEgress)
	}
	data := image.Encode(&t.out)
	if len(data) > image.MaxSize {
		return nil, errors.New(tooLarge)
	}
	return data, nil
}

const tooLarge = "the tenant's certificates, routes and responses come to over 64MiB; split it into several tenants"

func refusal(problems []tenant.Problem) error {
	message := problems[0].Message
	if path := problems[0].Path; path != "" {
		message = path + ": " + message
	}
	if len(problems) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	return errors.New(message)
}

// translation is one walk over a document. Its result is whole only if it found
// no problem and is not partial.
type translation struct {
	// partial is set where a template or a tenant has yet to add its half.
	partial       bool
	trustRedacted bool
	managed       map[string]tenant.KeyPair

	out      fb.TenantT
	problems []tenant.Problem
	// size is an upper bound on the bytes of the image so far.
	size int

	hosts map[string]*fb.DomainT
	pairs map[tenant.KeyPair]parsedPair
	// stored finds a pair by its chain, which settles its key too.
	stored     map[string]uint32
	groupIndex map[string]int32
	claims     map[claim]int
	patterns   int
	ruleState
	matchState
	firewallState
}

func (t *translation) document(d *tenant.Document) {
	t.identity(d)
	if !t.withinLimits(d) {
		return
	}
	t.domains(d.Domains)
	t.tlsPolicies(d)
	t.groups(d)
	t.signingKeys(d)
	t.egressLists(d)
	t.addressSets(d)
	t.edgeActions(d)
	t.actionData(d)
	t.ruleSets(d)
	t.routes(d)
	t.firewalls(d)
	t.errorPages(d)
	t.limits(d.Limits)
	t.quotas(d.Limits)
	t.fault(d.Fault)
	if t.size > image.MaxSize {
		t.fail("", "%s", tooLarge)
	}
}

func (t *translation) fail(path, format string, args ...any) {
	if !t.exhausted() {
		t.problems = append(t.problems, tenant.Problem{Path: path, Message: fmt.Sprintf(format, args...)})
	}
}

func (t *translation) report(problems []tenant.Problem) {
	for _, problem := range problems {
		t.fail(problem.Path, "%s", problem.Message)
	}
}

// exhausted reports whether further problems would go unreported.
func (t *translation) exhausted() bool { return len(t.problems) >= tenant.MaxProblems }

// need keeps the image from releases that lack a feature.
func (t *translation) need(feature string) {
	if !slices.Contains(t.out.Needs, feature) {
		t.out.Needs = append(t.out.Needs, feature)
	}
}

// grow accounts for one more table, with size bytes of text.
func (t *translation) grow(size int) { t.size += tableSize + size }

func (t *translation) identity(d *tenant.Document) {
	t.out.Name = d.Name
	t.grow(len(d.Name))
	if d.Template == "" {
		t.name("name", d.Name)
		if d.From != "" {
			t.name("from", d.From)
		}
		return
	}
	t.name("template", d.Template)
	if d.Name != "" {
		t.fail("name", `the document has both "name" and "template"; a tenant uses a template with "from", and a template needs no "name"`)
	}
	if d.From != "" {
		t.fail("from", `a template cannot take from another; remove "from" and write the fields out`)
	}
	if len(d.Domains) > 0 {
		t.fail("domains", "a template cannot have domains; move them to the tenants that use it")
	}
}

func (t *translation) name(field, name string) {
	switch {
	case name == "":
		t.fail(field, `the tenant has no name; add "name"`)
	case !validName(name):
		t.fail(field, "%s is not a valid name; set %q to 1 to %d of a-z, 0-9, dot, underscore and hyphen, starting with a letter or digit",
			tenant.Quote(name), field, maxName)
	}
}

func validName(name string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyz0123456789"
	return name != "" && len(name) <= maxName && strings.Contains(alphanumeric, name[:1]) && strings.Trim(name, alphanumeric+"._-") == ""
}

func (t *translation) withinLimits(d *tenant.Document) bool {
	origins, originsAt := len(d.Origins), "origins"
	for _, group := range d.OriginGroups {
		origins, originsAt = origins+len(group.Origins), "origin_groups"
	}
	within := true
	limit := func(path, what string, count, most int) {
		if count > most {
			within = false
			t.fail(path, "there are %d %s, and a tenant may have %d; split it into several tenants", count, what, most)
		}
	}
	limit("domains", "domains", len(d.Domains), maxDomains)
	limit("origin_groups", "origin groups", len(d.OriginGroups), maxOrigins)
	limit(originsAt, "origins", origins, maxOrigins)
	limit("routes", "routes", len(d.Routes), maxRoutes)
	return within
}
