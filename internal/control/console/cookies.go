package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
)

const (
	sessionCookie = "session"
	noticeCookie  = "notice"
	// hostOnly begins the name of a cookie that no sibling host can set.
	hostOnly = "__Host-"

	maxNoticeBytes = 1000
	noticeSeconds  = 60
)

// cookieName differs between edges, as a browser keeps one jar for all of a host's ports.
func (v *visit) cookieName(kind string) string {
	return "bulkhead-" + kind + "-" + v.console.sessions.SessionRealm()
}

// secure reports whether the browser has TLS, to control or to a proxy before it.
func (v *visit) secure() bool {
	return v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(v.r.Header.Get("Origin"), "https://")
}

func (v *visit) setCookie(kind, value string, seconds int) {
	name := v.cookieName(kind)
	if _, err := v.r.Cookie(hostOnly + name); err == nil || v.secure() {
		name = hostOnly + name
	}
	// Lax lets a link in an alert open its page.
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: seconds,
		HttpOnly: true, Secure: strings.HasPrefix(name, hostOnly), SameSite: http.SameSiteLaxMode,
	})
}

func (v *visit) cookie(kind string) string {
	cookie, err := v.r.Cookie(hostOnly + v.cookieName(kind))
	if err != nil && !v.secure() {
		cookie, err = v.r.Cookie(v.cookieName(kind))
	}
	if err != nil {
		return ""
	}
	return cookie.Value
}

// done ends a form: it sends the browser to a page, which says notice once.
func (v *visit) done(path, notice string) error {
	text := base64.RawURLEncoding.EncodeToString([]byte(notice[:min(len(notice), maxNoticeBytes)]))
	v.setCookie(noticeCookie, text+"."+v.sign(text), noticeSeconds)
	return v.redirect(path)
}

// takeNotice returns what done left for this session, if anything.
func (v *visit) takeNotice() string {
	text, signature, found := strings.Cut(v.cookie(noticeCookie), ".")
	if !found || v.session.Proof == "" || !hmac.Equal([]byte(signature), []byte(v.sign(text))) {
		return ""
	}
	v.setCookie(noticeCookie, "", -1)
	notice, _ := base64.RawURLEncoding.DecodeString(text) // done wrote it.
	return strings.ToValidUTF8(string(notice), "")
}

func (v *visit) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(v.session.Proof))
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
