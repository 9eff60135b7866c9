package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/control/turns"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// visit is one request.
type visit struct {
	console *Console
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context
	// api calls with the token of who.
	api     *wire.Client
	who     wire.Token
	session control.Session
	// title, if a page's load sets it, replaces the page's own.
	title string
	// live is true while a page is loaded again for its live regions, so that load may skip the rest.
	live bool
	// document is set for the load of a framed page.
	document documentHead
	// kept is what one load of a live page leaves for the next.
	kept any
	// hasTurn is true within inTurn.
	hasTurn bool
}

func (c *Console) visit(w http.ResponseWriter, r *http.Request) *visit {
	return &visit{console: c, w: w, r: r, ctx: r.Context()}
}

// page describes a page.
type page struct {
	// view names its template, and section its entry in the navigation.
	view, title, section string
	// scripts are files in assets, which it loads as modules.
	scripts []string
	// load, if set, returns the template's Data.
	load func(*visit) (any, error)
	// every, if set, is how often the page is loaded again while it is in view. The
	// browser then updates those of its elements that have data-live and an id.
	every time.Duration
}

// page serves p at a path.
func (c *Console) page(path string, p page) {
	c.get(path, func(v *visit) error { return v.serve(p) })
}

// get serves a path to those who are signed in. An error becomes a page.
func (c *Console) get(path string, handle func(*visit) error) {
	c.handle("GET "+path, c.signedIn(0, handle))
}

// post takes a form of up to limit bytes, which holds the template "csrf".
func (c *Console) post(path string, limit int64, handle func(*visit) error) {
	c.handle("POST "+path, c.signedIn(limit, handle))
}

// serve answers with a page, or with its live updates if those are asked for.
func (v *visit) serve(p page) error {
	if p.every > 0 && v.wantsEvents() {
		return v.follow(p)
	}
	return v.answer(http.StatusOK, p)
}

// answer loads a page, and shows it with a status.
func (v *visit) answer(status int, p page) error {
	return v.inTurn(func() error {
		data, err := v.load(p)
		if err != nil {
			return err
		}
		return v.show(status, p, data)
	})
}

// inTurn calls work once few enough of the token's forms and pages are under way.
func (v *visit) inTurn(work func() error) error {
	if v.hasTurn {
		return work()
	}
	v.hasTurn = true
	defer func() { v.hasTurn = false }()
	return v.console.requests.Do(v.ctx, turns.Party(v.who), work)
}

func (v *visit) load(p page) (any, error) {
	if p.load == nil {
		return nil, nil
	}
	return p.load(v)
}

// redirect sends the browser to one of the console's paths.
func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.r, localPath(path), http.StatusSeeOther)
	return nil
}

// refusal is an error that is shown with a status. detail reads "what is wrong; the fix".
func refusal(status int, detail string) error {
	return &wire.Problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

// problemOf words any error for a page.
func problemOf(err error) *wire.Problem {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem
	}
	if errors.Is(err, turns.ErrBusy) {
		return &wire.Problem{Status: http.StatusTooManyRequests, Detail: err.Error()}
	}
	return &wire.Problem{Status: http.StatusInternalServerError, Detail: err.Error()}
}

// fail answers with an error's page.
func (v *visit) fail(err error) {
	problem := problemOf(err)
	v.title = ""
	p := page{view: "error", title: cmp.Or(http.StatusText(problem.Status), "Error")}
	if v.show(problem.Status, p, problem) != nil {
		http.Error(v.w, problem.Detail, problem.Status)
	}
}
