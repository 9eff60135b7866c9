package follow

import (
	"fmt"
	"slices"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// id is a wire.Ref in half the space: a letter for the kind, then the name.
type id string

func idOf(ref wire.Ref) id {
	if ref.Kind == wire.KindTemplate {
		return id("T" + ref.Name)
	}
	return id("t" + ref.Name)
}

func (i id) ref() wire.Ref {
	if i[0] == 'T' {
		return wire.Ref{Kind: wire.KindTemplate, Name: string(i[1:])}
	}
	return wire.Ref{Kind: wire.KindTenant, Name: string(i[1:])}
}

func documentID(d *tenant.Document) id { return idOf(wire.RefOf(d)) }

// claims records which file gives each name. A name has a holder, or is an
// orphan, or neither; never both.
type claims struct {
	holders map[id]*file
	orphans map[id]*orphan
	// expiry says when each orphan is next looked at.
	expiry deadlines[*orphan]
	// rivals holds the files that were denied a name.
	rivals   map[id][]*file
	troubles map[*file]*trouble
	namers   namers
	// retried is when refused documents were last queued, and hopeful says that
	// something has changed since which may let them in.
	retried time.Time
	hopeful bool
	// retryCost is how long it took to read the files that have such documents.
	retryCost time.Duration
	waiting   bool
}

func newClaims() claims {
	return claims{holders: map[id]*file{}, rivals: map[id][]*file{}, troubles: map[*file]*trouble{}, namers: namers{}}
}

// change is a document on its way to control.
type change struct {
	*tenant.Parsed
	from *reading
}

// admit takes a batch that has been read, and decides what of it to apply.
func (f *follower) admit(b *batch) {
	b.admitted = true
	for _, j := range b.jobs {
		if !j.templatesOnly {
			delete(f.busy, j.file)
		}
	}
	if len(b.jobs) > 0 {
		b.lane.queue = append(b.jobs, b.lane.queue...)
	}
	slices.Sort(b.missed)
	for _, r := range b.readings {
		f.noteNamed(r)
	}
	// All files let go of names before any takes one, for a move within the batch.
	for _, r := range b.readings {
		f.record(r, b.missed)
	}
	var tenants []change
	for _, r := range b.readings {
		if r.content == nil {
			continue
		}
		seen := make(map[id]bool, len(r.content.Documents))
		for _, parsed := range r.content.Documents {
			_, template := parsed.Document.ID()
			switch c := (change{parsed, r}); {
			case r.templatesOnly && !template, !f.claim(c, seen):
			case template:
				b.puts = append(b.puts, c)
			default:
				tenants = append(tenants, c)
			}
		}
		r.content.Documents = nil
	}
	b.puts = append(b.puts, tenants...)
}

// record notes what a file now is. It clears the content of a stale reading.
func (f *follower) record(r *reading, missed []key) {
	t := r.file
	switch {
	case !t.tracked() || f.dirty.has(t.entry):
		r.content = nil
		t.stamp = 0
		return
	case r.content == nil:
		f.reread(t, f.rewrite)
		return
	case r.templatesOnly:
		return
	}
	t.stamp, t.references, t.keys = r.stamp, r.references, r.keys
	if r.unsure || overlap(missed, r.keys) {
		f.reread(t, f.rewrite)
	}
	if f.isData(r) {
		r.content.Documents = nil
		return
	}
	for _, err := range r.content.Errors {
		r.fail(err)
	}
	r.unsound = len(r.content.Errors) > 0 || len(r.content.Documents) == 0
	if r.unsound {
		if len(r.content.Errors) == 0 && len(t.held) > 0 {
			r.fail(&tenant.Error{File: r.path, Line: 1, Column: 1, Message: "the file is empty, so its tenants stay as they were; remove the file to delete them"})
		}
		return
	}
	if len(t.held) > 0 {
		kept := make(map[id]bool, len(r.content.Documents))
		for _, parsed := range r.content.Documents {
			kept[documentID(&parsed.Document)] = true
		}
		f.release(t, kept)
	}
}

// claim reports whether a document's file holds its name, and takes it if it is free.
func (f *follower) claim(c change, seen map[id]bool) bool {
	name, t := documentID(&c.Document), c.from.file
	holder := f.holders[name]
	if holder == nil {
		holder = t
		f.hold(t, name)
	}
	if holder == t && !seen[name] {
		seen[name] = true
		return true
	}
	if holder != t && !slices.Contains(f.rivals[name], t) {
		f.rivals[name] = append(f.rivals[name], t)
	}
	ref, field := name.ref(), "name"
	if ref.Kind == wire.KindTemplate {
		field = "template"
	}
	c.from.fail(c.Locate(tenant.Problem{Path: field, Message: fmt.Sprintf(
		"%s %q is already defined in %s; rename or remove one of the two", ref.Kind, ref.Name, holder.path())}))
	return false
}

func (f *follower) hold(t *file, name id) {
	f.holders[name] = t
	t.held = append(t.held, name)
	delete(f.orphans, name)
}

// release makes orphans of the names that a file holds, but for those in kept.
func (f *follower) release(t *file, kept map[id]bool) {
	path := t.path()
	t.held = slices.DeleteFunc(t.held, func(name id) bool {
		if kept[name] {
			return false
		}
		delete(f.holders, name)
		f.abandon(name, path)
		// The holder has a moment to come back, as after an editor moved it aside.
		for _, rival := range f.rivals[name] {
			f.reread(rival, f.grace/2)
		}
		return true
	})
}
