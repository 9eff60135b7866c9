package origin

import (
	"bytes"
	"encoding/hex"

	"github.com/bulkhead/bulkhead/internal/edge/message"
)

// crossSite ends the name of a second cookie, which browsers send from other
// sites' pages too. They accept it only over HTTPS.
const crossSite = "-cors"

// nameCookies gives the group a cookie of its own, and each origin a value that
// every worker and node agrees on.
func (g *Group) nameCookies(tenant string, group []byte) {
	name := digest([]byte(tenant), group)
	g.cookie = "bulkhead-" + hex.EncodeToString(name[:4])
	for _, m := range g.members {
		token := digest(name[:], m.url, m.hostHeader)
		m.token = hex.EncodeToString(token[:16])
	}
}

// Cookie returns what the names of the group's cookies start with, or "" if it sets none.
func (g *Group) Cookie() string { return g.cookie }

// sticky returns the origin that the request's cookie names, if any.
func (g *Group) sticky(header message.Header) *member {
	if g.cookie == "" {
		return nil
	}
	for _, field := range header {
		if field.Known != message.Cookie {
			continue
		}
		for pair := range bytes.SplitSeq(field.Value, []byte(";")) {
			name, value, _ := bytes.Cut(message.TrimSpace(pair), []byte("="))
			if string(bytes.TrimSuffix(name, []byte(crossSite))) != g.cookie {
				continue
			}
			for _, m := range g.members {
				if m.token == string(value) {
					return m
				}
			}
		}
	}
	return nil
}

// startSession ties the client to m, unless a shared cache might keep the response
// and so tie everybody to it.
func (g *Group) startSession(response *message.Response, m *member, secure bool) {
	if cacheable(response) {
		return
	}
	set := func(name, attributes string) {
		cookie := name + "=" + m.token + "; Path=/; HttpOnly" + attributes
		response.Header = append(response.Header, message.NewField([]byte("Set-Cookie"), []byte(cookie)))
	}
	set(g.cookie, "")
	if secure {
		set(g.cookie+crossSite, "; Secure; SameSite=None")
	}
}

func cacheable(response *message.Response) bool {
	if response.Status == 302 {
		return false
	}
	fresh := response.Status == 304 || response.Header.Get(message.Expires) != nil
	for directive := range response.Header.Items(message.CacheControl) {
		name, value, _ := bytes.Cut(directive, []byte("="))
		switch string(bytes.ToLower(name)) {
		case "no-store", "private", "no-cache":
			if len(value) == 0 { // with a value, it is about the fields that it names
				return false
			}
		case "public":
			fresh = true
		case "max-age", "s-maxage":
			fresh = fresh || string(value) != "0"
		}
	}
	return fresh
}
