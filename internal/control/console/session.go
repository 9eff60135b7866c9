package console

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	signInPath, signOutPath = prefix + "sign-in", prefix + "sign-out"
	// maxFormBytes is enough for a form of a few short fields.
	maxFormBytes = 16 << 10
	// maxTokenBytes keeps the cookie within what browsers store.
	maxTokenBytes = 1024
	formTimeout   = time.Minute
)

var (
	signInPage     = page{view: "sign-in", title: "Sign in"}
	errNotSignedIn = refusal(http.StatusUnauthorized, "you are not signed in, or the session has ended; sign in, and try again")
	errUnchecked   = refusal(http.StatusServiceUnavailable, "the database is unavailable, so the session cannot be checked; try again, or see control's log")
)

type signInForm struct{ Next, Problem string }

func (c *Console) sessionRoutes() {
	c.handle("GET "+signInPath, func(w http.ResponseWriter, r *http.Request) {
		c.visit(w, r).askToSignIn(http.StatusOK, r.URL.Query().Get("next"), "")
	})
	c.handle("POST "+signInPath, func(w http.ResponseWriter, r *http.Request) {
		v := c.visit(w, r)
		if err := v.signIn(); err != nil {
			problem := problemOf(err)
			v.who = wire.Token{}
			v.askToSignIn(problem.Status, r.PostForm.Get("next"), problem.Detail)
		}
	})
	c.post(signOutPath, maxFormBytes, func(v *visit) error {
		v.setCookie(sessionCookie, "", -1)
		if v.session.Proof != "" {
			if err := c.sessions.EndSession(v.ctx, v.session); err != nil {
				return refusal(http.StatusServiceUnavailable, "this browser is signed out, but the database could not record it; revoke the token if its cookie may have been copied")
			}
		}
		return v.redirect("/")
	})
}

func (v *visit) askToSignIn(status int, next, problem string) {
	if err := v.show(status, signInPage, signInForm{Next: localPath(next), Problem: problem}); err != nil {
		v.fail(err)
	}
}

func (v *visit) signIn() error {
	if err := v.readForm(maxFormBytes); err != nil {
		return err
	}
	secret := strings.TrimFunc(v.r.PostForm.Get("token"), func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
	if len(secret) > maxTokenBytes {
		return refusal(http.StatusBadRequest, fmt.Sprintf("the console takes tokens of up to %d bytes; paste the token alone", maxTokenBytes))
	}
	err := v.become(secret)
	if errors.Is(err, errNotSignedIn) {
		return refusal(http.StatusUnauthorized, "that token is not valid here, has expired or was revoked; paste the whole of a current one")
	}
	if err != nil {
		return err
	}
	v.setCookie(sessionCookie, v.console.sessions.BeginSession(v.who.Name, secret), int(control.SessionLife.Seconds()))
	return v.redirect(v.r.PostForm.Get("next"))
}

// become asks the API whose token secret is, and makes the visit theirs.
func (v *visit) become(secret string) error {
	api := v.console.client.As(secret)
	who, err := api.Whoami(v.ctx)
	switch {
	case wire.IsStatus(err, http.StatusUnauthorized):
		return errNotSignedIn
	case err != nil:
		return err
	case who.Scope != wire.ScopeOperator && who.Scope != wire.ScopeReadOnly && who.Scope != wire.ScopeTenant:
		return refusal(http.StatusForbidden, fmt.Sprintf("a token of %s scope does not open the console; use an operator's, a read-only or a tenant's token", who.Scope))
	}
	v.api, v.who = api, *who
	return nil
}

// identify finds who is signed in. A script may send its token as it does to the API. The
// session comes first, since a proxy that signs people in may add a bearer of its own.
func (v *visit) identify() (err error) {
	v.session, err = v.console.sessions.ResumeSession(v.ctx, v.cookie(sessionCookie))
	scheme, secret, _ := strings.Cut(v.r.Header.Get("Authorization"), " ")
	switch {
	case err == nil:
		return v.become(v.session.Secret)
	case !errors.Is(err, control.ErrNoSession):
		return errUnchecked
	case strings.EqualFold(scheme, "Bearer"):
		return v.become(secret)
	}
	return errNotSignedIn
}

// signedIn wraps every handler but those of signing in and of assets.
func (c *Console) signedIn(limit int64, handle func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := c.visit(w, r)
		err := v.identify()
		// A browser can sign out while the database is away.
		switch admitted := err == nil || errors.Is(err, errUnchecked) && r.URL.Path == signOutPath; {
		case admitted && reads(r):
			err = handle(v)
		case admitted:
			err = v.inTurn(func() error {
				if err := v.checkForm(limit); err != nil {
					return err
				}
				return handle(v)
			})
		}
		switch {
		case err == nil:
		case !wire.IsStatus(err, http.StatusUnauthorized):
			v.fail(err)
		case !reads(r) || v.wantsEvents():
			v.who = wire.Token{}
			v.askToSignIn(http.StatusUnauthorized, "", errNotSignedIn.Error())
		case r.URL.Path == "/":
			v.who = wire.Token{}
			v.askToSignIn(http.StatusOK, r.URL.RequestURI(), "")
		default:
			_ = v.redirect(signInPath + "?next=" + url.QueryEscape(r.URL.RequestURI()))
		}
	}
}

func (v *visit) readForm(limit int64) error {
	_ = http.NewResponseController(v.w).SetReadDeadline(time.Now().Add(formTimeout)) // A server's connections all take one.
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refusal(http.StatusRequestEntityTooLarge, "the form is over "+humanize.IBytes(uint64(limit))+"; go back, and send less")
	}
	if err != nil {
		return refusal(http.StatusBadRequest, "the form could not be read; go back, and send it again")
	}
	return nil
}

// checkForm reads a form, and requires that it come from one of this session's pages.
// With no session, the token was in a header, which no other site can have a browser send.
func (v *visit) checkForm(limit int64) error {
	if err := v.readForm(limit); err != nil {
		return err
	}
	if v.session.Proof != "" && subtle.ConstantTimeCompare([]byte(v.r.PostForm.Get("csrf")), []byte(v.session.Proof)) != 1 {
		return refusal(http.StatusForbidden, "the form is not from this session; go back, copy anything that you typed, and reload the page")
	}
	return nil
}

// localPath returns target if it is a page of the console, and otherwise the first page.
func localPath(target string) string {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "" || u.Host != "" || u.User != nil || u.Path != "/" && !strings.HasPrefix(path.Clean(u.Path), prefix) {
		return "/"
	}
	return (&url.URL{Path: path.Clean(u.Path), RawQuery: u.RawQuery, Fragment: u.Fragment}).String()
}
