package control

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// controlActor is the zero Actor's name in the audit log.
const controlActor = "control"

// audit records, as part of tx, that actor did action to target. A target of
// "tenant/NAME" puts the entry in that tenant's log, which its tokens can read.
func audit(tx *store.Tx, actor Actor, action, target, detail string) error {
	var concerned string
	if name, ok := strings.CutPrefix(target, "tenant/"); ok {
		concerned = name
	}
	return tx.AddAudit(auditEntry(actor, action, target, detail), concerned)
}

func auditToken(tx *store.Tx, actor Actor, action string, token wire.Token, detail string) error {
	if token.Tenant != "" {
		detail += ", for " + token.Tenant
	}
	return tx.AddAudit(auditEntry(actor, action, "token/"+token.Name, detail), token.Tenant)
}

func auditEntry(actor Actor, action, target, detail string) wire.AuditEntry {
	return wire.AuditEntry{Time: time.Now(), Actor: cmp.Or(actor.Name, controlActor), Action: action, Target: target, Detail: detail}
}

// auditChange records a change that has just been written. It names the fields
// that changed, and never their values.
func auditChange(tx *store.Tx, c *change) error {
	d, actor, file := c.draft, c.actor, c.source.Path
	action, detail := "update", "version "+strconv.FormatUint(c.written.Version, 10)
	switch {
	case d.next == nil:
		action, file = "delete", c.head.Source.Path
	case d.stored == nil:
		action = "create"
	case c.host != "":
		detail += ": domain " + c.host
	default:
		if fields := changedFields(d.stored, d.next); len(fields) > 0 {
			detail += ": " + strings.Join(fields, ", ")
		}
	}
	if actor.Name == "" && file != "" && c.note == "" {
		actor.Name = "file " + strings.ToValidUTF8(file, "\uFFFD")
	}
	return audit(tx, actor, cmp.Or(c.note, action), string(c.ref.Kind)+"/"+c.ref.Name, detail)
}

// Audit returns a page of the audit log, newest first: all of it, or one tenant's.
// after is the previous page's Next, or empty.
func (s *Service) Audit(ctx context.Context, tenant, after string, limit int) (page wire.AuditPage, err error) {
	before := uint64(math.MaxInt64)
	if after != "" {
		if before, err = strconv.ParseUint(after, 10, 63); err != nil {
			return page, refuse(Invalid, "query.after", "this is no place in the audit log; give the previous page's next")
		}
	}
	limit = pageSize(limit)
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) {
		page.Items, err = tx.Audit(tenant, before, limit+1)
		return err
	})
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], strconv.FormatUint(page.Items[limit-1].ID, 10)
	}
	return page, err
}
