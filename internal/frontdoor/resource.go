package frontdoor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/frontdoor/arm"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// The types of resource, in lower case.
const (
	profileType  = "microsoft.cdn/profiles"
	endpointType = profileType + "/afdendpoints"
	routeType    = endpointType + "/routes"
	groupType    = profileType + "/origingroups"
	originType   = groupType + "/origins"
	ruleSetType  = profileType + "/rulesets"
	ruleType     = ruleSetType + "/rules"
	domainType   = profileType + "/customdomains"
	secretType   = profileType + "/secrets"
	securityType = profileType + "/securitypolicies"
	policyType   = "microsoft.network/frontdoorwebapplicationfirewallpolicies"
)

// nouns has what messages call each type that is imported.
var nouns = map[string]string{
	profileType: "profile", endpointType: "endpoint", routeType: "route", groupType: "origin group", originType: "origin",
	ruleSetType: "rule set", ruleType: "rule", domainType: "domain", secretType: "secret", securityType: "security policy", policyType: "WAF policy",
}

// resource is a part of a Front Door: one that the template declares, or one
// that it only refers to.
type resource struct {
	im   *importer
	kind string
	// name is its own, without its parents', and fit for a tenant file.
	name string
	pos  arm.Pos
	// declared is nil if the template does not deploy it. It then has no properties.
	declared   *arm.Resource
	properties *property
	parent     *resource
	children   []*resource
	// used says that some tenant has it.
	used bool
}

func (r *resource) String() string { return nouns[r.kind] + " " + r.name }

// inventory holds the resources of a template.
type inventory struct {
	// byID goes by what follows the resource group, since exports name
	// subscriptions and groups that a template's own ids leave open.
	byID map[string]*resource
	// all has those that are declared, by type, and ordered has them in the template's order.
	all     map[string][]*resource
	ordered []*resource
}

// takeStock fills the inventory, and fails unless the template has a Front Door that can be read.
func (im *importer) takeStock(deployed *arm.Result) error {
	im.byID, im.all = map[string]*resource{}, map[string][]*resource{}
	var others []*arm.Resource
	for _, r := range deployed.Resources {
		kind := strings.ToLower(r.Type)
		switch {
		case r.Existing, r.Is("Microsoft.Resources/deployments"):
		case nouns[kind] == "" || isClassicProfile(r):
			others = append(others, r)
		case r.Skipped:
			im.add(Note{Level: Differs, Pos: r.Pos, Text: "this " + nouns[kind] + " is left out, as Azure would leave it: its condition is false"})
		case r.Err != nil && r.Err != r.Body.Get("tags").Err() && r.Err != r.Body.Get("location").Err():
			return r.Err
		default:
			im.declare(kind, r)
		}
	}
	if err := im.refuseOthers(others, deployed.Unread); err != nil {
		return err
	}
	im.noteOthers(others, deployed.Unread)
	for _, at := range deployed.Repeated {
		im.add(Note{Level: Security, Pos: at, Text: "this value is left out: its key comes again in the same object, and the last counts"})
	}
	return nil
}

func (im *importer) declare(kind string, declared *arm.Resource) {
	r := im.find(kind, declared.ID, declared.SecretName, declared.Pos)
	if r.declared != nil {
		r.note(r.gravity(), r.pos, "is declared again at %s, and only that is imported", declared.Pos)
	} else {
		im.all[kind], im.ordered = append(im.all[kind], r), append(im.ordered, r)
		if r.parent != nil {
			r.parent.children = append(r.parent.children, r)
		}
	}
	r.declared, r.pos = declared, declared.Pos
	r.properties = &property{owner: r, value: declared.Body.Get("properties"), pos: r.pos}
	if declared.Undecided != nil {
		r.note(r.gravity(), r.pos, "is imported once, but whether and how often Azure deploys it depends on %s", r.await(declared.Undecided))
	}
}

// find returns the resource that has an id, and makes one up if there is none.
func (im *importer) find(kind, id string, secret bool, at arm.Pos) *resource {
	id = strings.TrimRight(id, "/")
	segments := strings.Split(id, "/")
	// The provider, then a type and a name for each level.
	own := segments[max(0, len(segments)-1-2*strings.Count(kind, "/")):]
	key := kind + " " + strings.ToLower(strings.Join(own, "/"))
	if r := im.byID[key]; r != nil {
		return r
	}
	r := &resource{im: im, kind: kind, pos: at}
	if !secret {
		r.name = cleanName(own[len(own)-1])
	}
	r.name = cmp.Or(r.name, cleanName(nouns[kind]))
	r.properties = &property{owner: r, pos: at}
	if above := kind[:strings.LastIndexByte(kind, '/')]; nouns[above] != "" {
		r.parent = im.find(above, strings.Join(segments[:max(0, len(segments)-2)], "/"), secret, at)
	}
	im.byID[key] = r
	return r
}

// target returns the resource that a reference such as {"id": …} names, or nil.
func (p *property) target(kind string) *resource {
	id := p.get("id")
	if id.skip(); id.value.Text() == "" {
		if id.present() {
			id.fail("is no resource id")
		}
		return nil
	}
	r := p.owner.im.find(kind, id.value.Text(), id.value.Secret(), id.pos)
	if r.declared == nil && id.value.Kind() == arm.Unknown && !strings.Contains(id.value.Text(), "/") {
		p.owner.await(id.value)
	}
	return r
}

// targets is target for a list.
func (p *property) targets(kind string) (found []*resource) {
	for _, item := range p.list() {
		if r := item.target(kind); r != nil {
			found = append(found, r)
		}
	}
	return found
}

// gravity is the level of a loss in the resource, where nothing more is known of it.
func (r *resource) gravity() Level {
	if r.kind == profileType || r.kind == groupType || r.kind == originType {
		return Lost
	}
	return Security
}

func isClassicProfile(r *arm.Resource) bool {
	sku := r.Body.Get("sku", "name")
	return r.Is(profileType) && sku.Kind() == arm.String && !strings.HasSuffix(strings.ToLower(sku.Text()), "_azurefrontdoor")
}

// classic returns what a resource of one of Front Door's forerunners belongs to, or "".
func classic(r *arm.Resource) string {
	switch kind := strings.ToLower(r.Type) + "/"; {
	case r.Skipped:
	case strings.HasPrefix(kind, "microsoft.network/frontdoors/"):
		return "a classic Front Door (Microsoft.Network/frontDoors)"
	case strings.HasPrefix(kind, profileType+"/endpoints/"), kind == "microsoft.cdn/cdnwebapplicationfirewallpolicies/", isClassicProfile(r):
		return "a classic Azure CDN profile"
	}
	return ""
}

const migrate = "migrate it to Front Door Standard or Premium (Migration, in its menu in the Azure portal), and export the new profile"

// refuseOthers says what a template is, if it is no Front Door Standard or Premium.
func (im *importer) refuseOthers(others []*arm.Resource, unread []*arm.Error) error {
	for _, r := range others {
		// A WAF policy beside it is the classic one's.
		if what := classic(r); what != "" && len(im.ordered) == len(im.all[policyType])+len(im.all[profileType]) {
			return fmt.Errorf("%s: this is %s, which cannot be imported; %s", r.Pos, what, migrate)
		}
	}
	switch {
	case len(im.ordered) > 0:
		return nil
	case len(unread) > 0:
		return fmt.Errorf("%s has no Front Door outside a part that cannot be read: %w", im.file, unread[0])
	case len(im.notes) > 0:
		return fmt.Errorf("%s: this and every other Front Door resource has a condition that is false; turn them on with --set or --parameters", im.notes[0].Pos)
	}
	has := "no resources"
	if len(others) > 0 {
		has = "only other resources, such as " + tenant.Quote(others[0].Type)
	}
	return fmt.Errorf("%s is a template with no Front Door: it deploys %s; export the resource group that has the profile (Microsoft.Cdn/profiles) and its WAF policies", im.file, has)
}

// noteOthers lists what is not imported, once for each type.
func (im *importer) noteOthers(others []*arm.Resource, unread []*arm.Error) {
	for _, err := range unread {
		im.add(Note{Level: Security, Pos: err.Pos, Text: "whatever this deploys is left out: " + err.Message})
	}
	counts := map[string]int{}
	for _, r := range others {
		if !r.Skipped {
			counts[strings.ToLower(r.Type)]++
		}
	}
	for _, r := range others {
		kind := strings.ToLower(r.Type)
		if r.Skipped || counts[kind] == 0 {
			continue
		}
		note, why := Note{Level: Lost, Pos: r.Pos, Text: r.Type}, "it is no part of Front Door"
		switch what := classic(r); {
		case what != "":
			note.Level, why = Security, "it belongs to "+what+"; "+migrate
		case strings.HasPrefix(kind, "microsoft.cdn/"):
			note.Level, why = Security, "this type has no counterpart"
		case strings.HasSuffix(kind, "/diagnosticsettings"):
			why = "see --access-log and /metrics instead"
		}
		if counts[kind] > 1 {
			note.Text += fmt.Sprintf(" (and %d more)", counts[kind]-1)
		}
		note.Text += " is left out: " + why
		im.add(note)
		delete(counts, kind)
	}
}
