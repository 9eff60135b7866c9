// Package frontdoor turns the ARM template of an Azure Front Door, Standard or
// Premium, into tenants.
//
// What it writes passes translate.Check, is the same for the same input, and
// holds no secure value that --set did not give. Every property of the template
// is tracked as it is read, and one that nothing read is reported: so what this
// package has never heard of is listed too. A rule is carried over with all of
// its conditions or not at all.
package frontdoor

import (
	"errors"
	"fmt"

	"github.com/bulkhead/bulkhead/internal/frontdoor/arm"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// Limits of one import. docs/front-door.md lists them.
const (
	maxTenants = 1000
	// maxWork counts the values that are read, and bytesPerWork of text as one more.
	// A path counts workPerPath for each of its domains, and a value that is checked alone workPerCheck.
	maxWork      = 5_000_000
	bytesPerWork = 64
	workPerPath  = 10
	workPerCheck = 100
	maxOutput    = 64 << 20
)

// Result is an imported template.
type Result struct {
	// YAML is a tenant file.
	YAML               []byte
	Tenants, Templates int
	// Notes say what did not carry over, the gravest first.
	Notes []Note
	// Placeholders are the values that YAML still lacks.
	Placeholders []Setting
	// Redirections are the settings that give origins and endpoints other hosts.
	Redirections []Setting
	// Unguarded are the hosts whose WAF policies are not in the template.
	Unguarded []string

	mask func(string) string
}

// importer is the state of one import.
type importer struct {
	file string
	inventory
	settings
	notebook
	// failure is where the attempt under way keeps its first fault.
	failure *fault
	work    int

	// What is converted once, for all the tenants that use it.
	groups   variants[tenant.OriginGroup]
	ruleSets variants[[]tenant.Rule]
	policies map[*resource]*tenant.WAF
	domains  map[*resource]*domain
	bindings map[*resource]*binding
	// wildcards has the bindings of domains by their hosts, for those below them.
	wildcards map[profileHost]*binding

	tenantNames names
	hostOwners  map[string]*draft
	unguarded   []string
}

// Import evaluates a template and converts its Front Door. Besides parameters
// and placeholders, in.Set may hold origin.NAME, endpoint.NAME and domain.NAME.
func Import(in arm.Input) (*Result, error) {
	deployed, err := arm.Evaluate(in)
	if err != nil {
		return nil, err
	}
	mask := masker(deployed.Disclosed)
	out, err := convert(in, deployed, mask)
	if err != nil && len(deployed.Disclosed) > 0 {
		err = errors.New(mask(err.Error()))
	}
	return out, err
}

func convert(in arm.Input, deployed *arm.Result, mask func(string) string) (*Result, error) {
	im := &importer{
		file: in.Template.Name, settings: newSettings(in.Set, deployed), notebook: notebook{noted: map[Note]bool{}, mask: mask},
		policies: map[*resource]*tenant.WAF{}, domains: map[*resource]*domain{}, bindings: map[*resource]*binding{},
		wildcards: map[profileHost]*binding{}, tenantNames: names{}, hostOwners: map[string]*draft{},
	}
	if err := im.takeStock(deployed); err != nil {
		return nil, err
	}
	drafts, err := im.drafts()
	if err != nil {
		return nil, err
	}
	if err := im.checkSettings(in.Parameters.Name, deployed); err != nil {
		return nil, err
	}
	im.noteLeftovers()
	if len(deployed.Disclosed) > 0 {
		im.add(Note{Level: Security, Pos: arm.Pos{File: "--set"}, Text: "the tenants may hold a secure value that it gave, so keep their file secret"})
	}
	return im.result(drafts)
}

func (im *importer) drafts() ([]*draft, error) {
	im.readAssociations()
	var drafts []*draft
	for _, endpoint := range im.endpoints() {
		drafts = append(drafts, im.endpoint(endpoint))
	}
	drafts = append(drafts, im.standIns(len(drafts) > 0)...)
	im.noteIdleAssociations()
	switch {
	case len(drafts) > maxTenants:
		return nil, fmt.Errorf("%s makes over %d tenants; import it in parts", im.file, maxTenants)
	case im.work > maxWork:
		return nil, fmt.Errorf("%s has over %d values, counting each once for every domain or route that has it; import it in parts", im.file, maxWork)
	case len(drafts) == 0:
		return nil, fmt.Errorf("%s has a Front Door profile, but no endpoint, route, origin group, rule set or WAF policy; export the profile's whole resource group", im.file)
	}
	return drafts, nil
}

func (im *importer) result(drafts []*draft) (*Result, error) {
	out := &Result{Notes: im.sortedNotes(), Placeholders: im.placeholders(nil), Redirections: im.redirections, Unguarded: im.unguarded, mask: im.mask}
	for i, d := range drafts {
		// Each part has passed by itself, so what fails here is a limit of the whole.
		if problems := translate.Check(&d.Document); len(problems) > 0 {
			return nil, fmt.Errorf("%s: %s makes no valid tenant: %s", d.source.pos, d.source, problems[0].Message)
		}
		text, err := write(&d.Document)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out.YAML = append(out.YAML, "---\n"...)
		}
		out.YAML = append(append(out.YAML, d.heading(out.Notes, i == 0)...), text...)
		if len(out.YAML) > maxOutput {
			return nil, fmt.Errorf("the tenants of %s come to over %s; import it in parts", im.file, tenant.Size(maxOutput))
		}
		if d.Template != "" {
			out.Templates++
		} else {
			out.Tenants++
		}
	}
	return out, nil
}

// objection returns what check has against a tenant that holds only one part, or "".
func (im *importer) objection(part tenant.Document) string {
	if part.Name = "part"; part.Origins == nil {
		part.Origins = []tenant.Origin{{URL: "http://origin" + placeholderDomain}}
	}
	if problems := translate.Check(&part); len(problems) > 0 {
		return problems[0].Message
	}
	return ""
}

// accepts reports whether check takes the part that p has become, and fails p if not.
func (p *property) accepts(part tenant.Document) bool {
	why := p.owner.im.objection(part)
	if why != "" {
		p.fail("is refused here (%s)", why)
	}
	return why == ""
}
