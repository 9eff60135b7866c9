// Package rules runs a tenant's rule sets, and fills in its error pages.
//
// Conditions and variables see the request as it came, so a Run only notes which rules
// match, and their actions are carried out afterwards, in that order. What is loaded
// never changes, and refers to its image. An ordinary request allocates nothing.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/bulkhead/bulkhead/internal/edge/cache"
	"github.com/bulkhead/bulkhead/internal/edge/compress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/signed"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Book is all of a tenant's rule sets, loaded.
type Book struct {
	program match.Program
	sets    [][]Rule
	size    int
}

// Rule is one rule. An action that it does not have is nil.
type Rule struct {
	test match.Test
	// last says that a match ends the run.
	last bool

	// Set and Name are for people.
	Set, Name []byte
	// Source is the rule in its image.
	Source fb.Rule

	RequestHeaders, ResponseHeaders []HeaderChange
	Redirect                        *Redirect
	Reply                           *Reply
	Rewrite                         *Rewrite
	Override                        *Override
	// Actions has the indices of the tenant's scripts that it runs.
	Actions []uint32
}

// Override is the settings of a route that a rule replaces. A policy that is set and nil is off.
type Override struct {
	// HTTPGroup and HTTPSGroup are for plain and secure requests, and negative if not set.
	HTTPGroup, HTTPSGroup                   int32
	SetsCache, SetsCompression, SetsSigning bool
	Cache                                   *cache.Policy
	Compression                             *compress.Policy
	Signing                                 *signed.Policy
}

// Reply is an answer that needs no origin.
type Reply struct {
	Status int
	Header message.Header
	Body   []byte
}

// partSize is about what a part of a rule holds, besides its text.
const partSize = 256

// Load compiles a tenant's rule sets. It fails only for what translation would have refused.
func Load(tenant *fb.Tenant) (*Book, error) {
	b := &Book{sets: make([][]Rule, tenant.RuleSetsLength())}
	b.program.Tenant = tenant
	for i := range b.sets {
		var set fb.RuleSet
		tenant.RuleSets(&set, i)
		b.sets[i] = make([]Rule, set.RulesLength())
		for j := range b.sets[i] {
			rule, l := &b.sets[i][j], loader{tenant: tenant}
			set.Rules(&rule.Source, j)
			rule.Set, rule.Name = set.Name(), rule.Source.Name()
			rule.test, l.err = b.program.Add(rule.Source.WhenLength(), rule.Source.When)
			if l.actions(rule); l.err != nil {
				return nil, fmt.Errorf("rule %s of the set %s: %w", rule.Name, rule.Set, l.err)
			}
			b.size += int(unsafe.Sizeof(*rule)) + l.size
		}
	}
	return b, nil
}

// Weigh tells grew the bytes that the Book holds beyond its image: at once, and again as
// requests come to need its regexps. It precedes the first request.
func (b *Book) Weigh(grew func(bytes int)) {
	b.program.Grew = grew
	grew(b.size + b.program.Size())
}

// loader builds one rule's actions, and keeps the first error.
type loader struct {
	tenant *fb.Tenant
	size   int
	err    error
}

func (l *loader) actions(rule *Rule) {
	source := &rule.Source
	rule.RequestHeaders = l.headerChanges(source.RequestHeadersLength(), source.RequestHeaders, true)
	rule.ResponseHeaders = l.headerChanges(source.ResponseHeadersLength(), source.ResponseHeaders, false)
	rule.Redirect, rule.Rewrite = l.redirect(source.Redirect(nil)), l.rewrite(source.Rewrite(nil))
	rule.Reply, rule.Override = l.reply(source.Reply(nil)), l.override(source)
	for i := range source.ActionsLength() {
		if rule.Actions = append(rule.Actions, source.Actions(i)); int(source.Actions(i)) >= l.tenant.ActionsLength() {
			l.err = errors.New("it names an action that the image lacks")
		}
	}
	rule.last = source.Stop() || rule.Redirect != nil || rule.Reply != nil
}

// text returns nil for no text.
func (l *loader) text(source []byte, place match.Place) *match.Text {
	if len(source) == 0 {
		return nil
	}
	text, err := match.ParseText(string(source), place)
	if l.err = cmp.Or(l.err, err); err == nil {
		l.size += text.Size()
	}
	return text
}

func (l *loader) reply(source *fb.Reply) *Reply {
	if source == nil {
		return nil
	}
	r := &Reply{Status: int(source.Status()), Body: source.BodyBytes()}
	for i := 0; i < source.HeadersLength(); i += 2 {
		r.Header = append(r.Header, message.NewField(source.Headers(i), source.Headers(i+1)))
	}
	l.size += partSize + len(r.Header)*int(unsafe.Sizeof(message.Field{}))
	return r
}

func (l *loader) override(source *fb.Rule) *Override {
	o := Override{
		HTTPGroup: source.HttpGroup(), HTTPSGroup: source.HttpsGroup(),
		SetsCache: source.SetsCache(), SetsCompression: source.SetsCompression(), SetsSigning: source.SetsSigning(),
	}
	if o.HTTPGroup < 0 && !o.SetsCache && !o.SetsCompression && !o.SetsSigning {
		return nil
	}
	var errs [3]error
	o.Cache, errs[0] = cache.NewPolicy(source.Cache(nil))
	o.Compression, errs[1] = compress.NewPolicy(source.Compression(nil))
	o.Signing, errs[2] = signed.NewPolicy(l.tenant, source.Signing(nil))
	l.err, l.size = cmp.Or(l.err, errs[0], errs[1], errs[2]), l.size+4*partSize
	return &o
}
