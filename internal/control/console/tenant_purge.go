package console

import (
	"net/http"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// purgeForm is what was asked, and what came of it.
type purgeForm struct {
	documentHead
	Paths, Tags, Domains string
	// Purged is set once it is done, and What then says what has gone.
	Purged        *wire.Purged
	What, Problem string
}

func (c *Console) purgeRoutes() {
	showing := func(form *purgeForm) page {
		return c.framed(wire.KindTenant, "purge", page{view: "purge", title: "Purge", load: func(v *visit) (any, error) {
			form.documentHead = v.document
			return form, nil
		}})
	}
	path := tabPattern(wire.KindTenant, "purge")
	c.get(path, func(v *visit) error { return v.serve(showing(new(purgeForm))) })
	// A form escapes a byte as three.
	c.post(path, 3*wire.MaxPurgeBytes+maxFormBytes, func(v *visit) error {
		form := &purgeForm{Paths: v.r.PostFormValue("paths"), Tags: v.r.PostFormValue("tags"), Domains: v.r.PostFormValue("domains")}
		status := http.StatusOK
		if err := form.send(v); err != nil {
			problem := problemOf(err)
			status, form.Problem = problem.Status, problem.Detail
		}
		return v.answer(status, showing(form))
	})
}

func (f *purgeForm) send(v *visit) (err error) {
	request := wire.PurgeRequest{Paths: itemsOf(f.Paths, ""), Tags: itemsOf(f.Tags, ","), Domains: itemsOf(f.Domains, ", ")}
	switch paths, tags := count(len(request.Paths), "path"), count(len(request.Tags), "tag"); {
	case v.r.PostForm.Has("everything"):
		request, f.What = wire.PurgeRequest{}, "everything"
	case request.Paths != nil && request.Tags != nil:
		f.What = paths + " and " + tags
	case request.Paths != nil:
		f.What = paths
	case request.Tags != nil:
		f.What = tags
	default: // The API would take this for everything.
		return refusal(http.StatusUnprocessableEntity, "there is nothing to purge; give a path or a tag, or choose to purge everything")
	}
	f.Purged, err = v.api.Purge(v.ctx, v.r.PathValue("name"), request, nodesWait)
	return err
}

// itemsOf splits a field at line breaks and at any of separators, and drops what is blank.
func itemsOf(text, separators string) (items []string) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("\r\n"+separators, r) }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
