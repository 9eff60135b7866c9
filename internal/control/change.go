package control

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Condition says whether a change may go ahead, given the document's current
// version, which is 0 where there is no such document. A nil Condition holds.
type Condition func(version uint64) bool

// edit returns the document that is to replace stored, or nil to delete it.
// stored is nil where there is none, and must not be modified. An edit is called
// again if another writer gets in first.
type edit func(stored *tenant.Document) (*tenant.Document, *Refusal)

// change is one request to write a document, on its way through a plan.
type change struct {
	ref       wire.Ref
	edit      edit
	condition Condition
	// source is zero unless the change comes from a followed file.
	source store.Source
	// stray marks a deletion that is logged although there is nothing stored to delete.
	stray bool
	// host is set where the change is to that one domain.
	host string
	// actor asked for the change, and note says how, where it is not a plain write.
	actor Actor
	note  string
	// restricted marks the tenant as one that a tenant's token has written, whoever the actor is.
	restricted bool
	// unproved, in a restore, holds the hosts that are pending in the backup.
	unproved map[string]bool
	// rewindTo is set where the document returns to that version, and gets no new one.
	rewindTo store.Version
	// revives is the number of the version whose content a rollback or a restore brings back.
	revives uint64
	// suits is the VersionID up to which a template's tenants are known to be valid under it.
	suits uint64

	head  store.Head
	draft *draft
	// refusal is the latest plan's verdict, and nil for a change that may go ahead.
	refusal *Refusal
	// hosts is what the latest plan does about them.
	hosts hostPlan
	// pending are the tenant's domains that await proof, once the change is made.
	pending []wire.Domain
	// written is the head that the change made, once it is stored.
	written store.Head
}

// draft is all that follows from a change and one stored version. It is costly
// to make, and is kept from one plan to the next while that version stands.
type draft struct {
	storedBody []byte
	stored     *tenant.Document
	// edits are those that the API has made to stored since its file gave it.
	edits store.Edits
	// kept holds the hosts that next has only because the API added them.
	kept []string
	// next is in canonical form with its keys restored, and nil for a deletion.
	next      *tenant.Document
	body      []byte
	unchanged bool
	// refusal is set where the draft fails whatever else the store holds.
	refusal *Refusal

	// problems are those of next under the template checkedWith.
	checked     bool
	checkedWith *tenant.Document
	problems    []tenant.Problem

	// clearedTo is the VersionID up to which a template is known to suit its tenants.
	clearedTo uint64
	// certificates are for hosts that need a managed one and have none yet.
	certificates []store.Certificate
	// altered are the domains of next that are new, or whose certificates or managed have changed.
	altered []givenDomain
	// offered holds, by host, the chains whose keys the actor has itself sent, and
	// vouched those of the hosts that have been put to the public roots.
	offered map[string][]tenant.KeyPair
	vouched map[string]bool
}

// load reads the document's head, and reports whether that calls for a new
// draft, which derive then completes.
func (c *change) load(tx *store.Tx) (stale bool, err error) {
	before := c.head.VersionID
	if c.head, err = tx.Head(c.ref); err != nil {
		return false, err
	}
	if c.draft != nil && before == c.head.VersionID {
		return false, nil
	}
	c.draft = &draft{clearedTo: c.suits}
	if c.source.Path != "" && bytes.Equal(c.source.Digest, c.head.Source.Digest) {
		c.draft.unchanged = true
		return false, nil
	}
	if c.head.Live {
		c.draft.storedBody, err = tx.Body(c.ref, c.head.VersionID)
	}
	if err == nil && c.head.Source.Path != "" {
		c.draft.edits, err = tx.Edits(c.ref)
	}
	return true, err
}

// derive works out the next document. It does not touch the store.
func (c *change) derive() (err error) {
	d := c.draft
	if d.refusal = c.checkCondition(); d.refusal != nil {
		return nil
	}
	if d.stored, err = decode(d.storedBody); err != nil {
		return err
	}
	if d.next, d.refusal = c.edit(d.stored); d.refusal != nil {
		return nil
	}
	if d.next != nil {
		d.next = d.next.Canonical()
		c.keepAddedDomains()
		d.offered = c.offeredPairs()
		d.refusal = invalid(d.next.RestoreSecrets(d.stored))
		if d.body, err = json.Marshal(d.next); err != nil {
			return err
		}
	}
	// A version that failed may be tried again, and a restriction reaches nodes only in a version.
	d.unchanged = !c.stray && !c.head.Failed && (!c.restricted || c.head.Restricted) && bytes.Equal(d.body, d.storedBody)
	return nil
}

func (c *change) checkCondition() *Refusal {
	switch {
	case c.condition == nil:
		return nil
	case c.head.Live && !c.condition(c.head.Version):
		return refuse(Stale, "", "%s %q is at version %d, which the request's condition rules out; read it again and retry",
			c.ref.Kind, c.ref.Name, c.head.Version)
	case !c.head.Live && !c.condition(0):
		return refuse(Stale, "", "there is no %s %q, which the request's condition requires; send it with no condition to create it",
			c.ref.Kind, c.ref.Name)
	}
	return nil
}

// accepted reports whether the plan, as it stands, gives c a new version.
func (c *change) accepted() bool { return c.refusal == nil && !c.draft.unchanged }

// resourced reports whether c changes nothing but the record of its file.
func (c *change) resourced() bool {
	return c.refusal == nil && c.draft.unchanged && c.source.Path != "" &&
		(c.source.Path != c.head.Source.Path || !bytes.Equal(c.source.Digest, c.head.Source.Digest))
}

func (c *change) outcome() wire.Outcome {
	switch {
	case c.refusal != nil:
		return wire.Refused
	case c.draft.unchanged:
		return wire.Unchanged
	case c.draft.next == nil:
		return wire.Deleted
	case c.draft.stored == nil:
		return wire.Created
	}
	return wire.Updated
}

// decode reads a stored body. It returns nil for a deletion's.
func decode(body []byte) (*tenant.Document, error) {
	if body == nil {
		return nil, nil
	}
	document, err := wire.ReadDocument(body)
	if err != nil {
		return nil, refuse(Conflict, "", "a newer control has written here: %v", err)
	}
	return document, nil
}

// hostsOf returns the sorted hosts of a document, which may be nil.
func hostsOf(d *tenant.Document) []string {
	if d == nil {
		return nil
	}
	hosts := make([]string, len(d.Domains))
	for i, domain := range d.Domains {
		hosts[i] = domain.Host
	}
	slices.Sort(hosts)
	return slices.Compact(hosts) // a host is listed once for each of its certificates
}

// without returns the hosts that are not in others, which is sorted.
func without(hosts, others []string) []string {
	return slices.DeleteFunc(hosts, func(host string) bool {
		_, found := slices.BinarySearch(others, host)
		return found
	})
}

// additive reports whether next is stored with further domains, and no other difference.
func (d *draft) additive() bool {
	if d.stored == nil || d.next == nil || !slices.Equal(changedFields(d.stored, d.next), []string{"domains"}) {
		return false
	}
	after := domainsByHost(d.next)
	for host, before := range domainsByHost(d.stored) {
		if !reflect.DeepEqual(before, after[host]) {
			return false
		}
	}
	return true
}

// gained and freed are the hosts that the document starts and stops listing, proved or not.
func (d *draft) gained() []string { return without(hostsOf(d.next), hostsOf(d.stored)) }
func (d *draft) freed() []string  { return without(hostsOf(d.stored), hostsOf(d.next)) }
