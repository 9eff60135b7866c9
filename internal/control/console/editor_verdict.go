package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/control/review"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// verdict is what the editor says of its text.
type verdict struct {
	// Problem is a failure that has no place in the text.
	Problem          string
	Errors, Warnings []*tenant.Error
	Conflict         *conflict
	Unchanged        bool
	// Difference is what the text would change, and Pending the domains that would await proof.
	Difference *difference
	Pending    []wire.Domain
	// Seal stands for the text and its base. The form applies them by sending it back.
	Seal string
}

// conflict is a change that someone else has made since the text was read.
type conflict struct {
	wire.Version
	Difference *difference
	// Merges says that it has no line in common with the text's own changes.
	Merges bool
}

// meetOthers sets Conflict if the document has moved on from the draft's base, unless
// the form says what to do about that very version.
func (d *draft) meetOthers(v *visit) error {
	if d.New {
		return nil
	}
	standing, err := v.api.Standing(v.ctx, d.Ref)
	if err != nil {
		return err
	}
	now, seen := documentHead{DocumentStanding: standing}.Stored(), strconv.FormatUint(standing.Version, 10)
	if now == d.Base || v.r.PostFormValue("overwrite") == seen {
		d.Base = now
		return nil
	}
	theirs, err := v.api.Version(v.ctx, d.Ref, standing.Version)
	if err != nil {
		return err
	}
	base, err := v.content(d.Ref, d.Base)
	if err != nil {
		return err
	}
	merged, merges := "", false
	err = v.weigh(d.Text, []*tenant.Document{base, theirs.Document}, func() error {
		merged, merges = review.Merge(base, theirs.Document, d.Text)
		return nil
	})
	if err != nil {
		return err
	}
	if merges && v.r.PostFormValue("merge") == seen {
		d.Text, d.Base = merged, now
		return nil
	}
	d.Conflict = &conflict{Version: theirs, Merges: merges}
	d.Conflict.Difference, err = v.difference(base, theirs.Document)
	return err
}

// judge reads the text, and asks the API what it would make of it.
func (d *draft) judge(v *visit) (*tenant.Document, error) {
	var parsed *tenant.Parsed
	err := v.weigh(d.Text, nil, func() error {
		parsed, d.Errors = tenant.ParseText(d.Text)
		return nil
	})
	if parsed == nil {
		return nil, err
	}
	document := &parsed.Document
	if problem := d.name(document); problem != nil {
		d.Errors = located(parsed, *problem)
		return nil, nil
	}
	response, err := v.api.Apply(v.ctx, wire.ApplyRequest{Put: []wire.Put{{Document: *document}}, DryRun: true})
	if wire.IsStatus(err, http.StatusForbidden) && d.New {
		d.Errors = located(parsed, tenant.Problem{Path: nameField(d.Kind), Message: fmt.Sprintf("this token can create only tenant %q; give that name", v.who.Tenant)})
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	switch result := response.Results[0]; {
	case result.Outcome == wire.Refused:
		d.Errors = located(parsed, result.Problems...)
	case d.New && result.Outcome != wire.Created:
		d.Errors = located(parsed, tenant.Problem{Path: nameField(d.Kind), Message: fmt.Sprintf("there is already a %s %q; choose another name, or edit that one", d.Kind, d.Name)})
	default:
		d.Warnings = located(parsed, review.Warnings(document, response.ACME)...)
		if d.Unchanged = result.Outcome == wire.Unchanged; !d.Unchanged {
			d.Pending, d.Seal = result.Pending, fmt.Sprintf("%d-%.16x", d.Base, sha256.Sum256([]byte(d.Text)))
			d.Difference, err = v.difference(result.Before, result.After)
		}
	}
	return document, err
}

func nameField(kind wire.Kind) string {
	if kind == wire.KindTemplate {
		return "template"
	}
	return "name"
}

// name gives a new draft the name in its text, and any other text the draft's.
func (d *draft) name(document *tenant.Document) *tenant.Problem {
	field, own, other := nameField(d.Kind), &document.Name, document.Template
	stray := tenant.Problem{Path: "template", Message: `this field makes the document a template; write "from" to use one`}
	if d.Kind == wire.KindTemplate {
		own, other = &document.Template, document.Name
		stray = tenant.Problem{Path: "name", Message: `a template is named by "template"; remove "name"`}
	}
	if d.New {
		d.Name = *own
	}
	switch *own = cmp.Or(*own, d.Name); {
	case other != "":
		return &stray
	case *own == "":
		return &tenant.Problem{Message: fmt.Sprintf("the %s has no name; add a line such as `%s: shop`", d.Kind, field)}
	case *own != d.Name:
		return &tenant.Problem{Path: field, Message: fmt.Sprintf("this is %s %q, and a name cannot be changed; put it back, or create a new %[1]s", d.Kind, d.Name)}
	}
	return nil
}

// located places problems in the text, in the order of their lines.
func located(parsed *tenant.Parsed, problems ...tenant.Problem) (places []*tenant.Error) {
	for _, problem := range problems {
		places = append(places, parsed.Locate(problem))
	}
	slices.SortStableFunc(places, func(a, b *tenant.Error) int { return a.Line - b.Line })
	return places
}
