// Package weburl parses and edits URLs as the WHATWG URL Standard has browsers do it, which
// net/url does not. It leaves out the standard's rules for Windows drive letters and for
// the origin of a blob. Its cost is linear in what it is given.
package weburl

import (
	"bytes"
	"strconv"
	"strings"
)

// URL is a valid URL. Its fields are ASCII, and are escaped as they appear in it.
type URL struct {
	Scheme, Username, Password, Hostname, Port, Path string
	// Query and Fragment begin with their marks, and are empty where there is none.
	Query, Fragment string
	// An opaque path, as in mailto:a@example.com, has no segments.
	hasHost, opaque bool
}

// defaultPort returns a scheme's, and whether the standard has special rules for the scheme.
func defaultPort(scheme string) (port string, special bool) {
	switch scheme {
	case "http", "ws":
		return "80", true
	case "https", "wss":
		return "443", true
	case "ftp":
		return "21", true
	}
	return "", scheme == "file"
}

func (u *URL) special() bool {
	_, special := defaultPort(u.Scheme)
	return special
}

// Parse returns the URL that text stands for, or nil. Base may be nil.
func Parse(text string, base *URL) *URL {
	text = dropBreaks(strings.TrimFunc(text, func(r rune) bool { return r <= ' ' }))
	text, fragment := cutBefore(text, "#")
	text, query := cutBefore(text, "?")
	scheme, rest := cutScheme(text)
	u := &URL{Scheme: scheme}
	switch {
	case scheme != "":
		if base != nil && (base.Scheme != scheme || !u.special()) {
			base = nil
		}
	case base == nil, base.opaque && (rest != "" || query != "" || fragment == ""):
		return nil
	default:
		u.Scheme = base.Scheme
	}
	if !u.locate(u.slashes(rest), base) {
		return nil
	}
	if before, ok := strings.CutSuffix(u.Path, " "); ok {
		u.Path = before + "%20"
	}
	if query != "" {
		u.setQuery(query[1:])
	}
	if fragment != "" {
		u.setFragment(fragment[1:])
	}
	return u
}

// locate takes what lies between the scheme and the query.
func (u *URL) locate(text string, base *URL) bool {
	rest, hasAuthority := strings.CutPrefix(text, "//")
	if u.special() && u.Scheme != "file" && (hasAuthority || base == nil) {
		rest, hasAuthority = strings.TrimLeft(text, "/"), true
	}
	switch {
	case hasAuthority:
		authority, path := cutBefore(rest, "/")
		u.setPath(path)
		return u.setAuthority(authority)
	case base != nil:
		*u = *base
		u.Fragment = ""
		if text != "" {
			if text[0] != '/' {
				text = base.Path[:strings.LastIndexByte(base.Path, '/')+1] + text
			}
			u.Query = ""
			u.setPath(text)
		}
	case u.Scheme == "file" || strings.HasPrefix(text, "/"):
		u.hasHost = u.Scheme == "file"
		u.setPath(text)
	default:
		u.Path, u.opaque = escape(text, ""), true
	}
	return true
}

func (u *URL) setAuthority(text string) bool {
	at := strings.LastIndexByte(text, '@')
	if at >= 0 {
		name, password, _ := strings.Cut(text[:at], ":")
		u.Username, u.Password = escape(name, userinfoSet), escape(password, userinfoSet)
	}
	host, port, hasPort := cutPort(text[at+1:])
	if (at >= 0 || hasPort) && (host == "" || u.Scheme == "file") {
		return false
	}
	return u.setHostname(host) && (port == "" || u.setPort(port))
}

func (u *URL) setPort(text string) bool {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return false
	}
	u.Port = strconv.FormatUint(number, 10)
	if usual, _ := defaultPort(u.Scheme); u.Port == usual {
		u.Port = ""
	}
	return true
}

func (u *URL) setPath(text string) {
	if text == "" && !u.special() {
		u.Path = ""
		return
	}
	path, open := make([]byte, 0, len(text)+1), false
	for segment := range strings.SplitSeq(strings.TrimPrefix(text, "/"), "/") {
		count := dots(segment)
		if open = count > 0; !open {
			path = append(append(path, '/'), escape(segment, pathSet)...)
		} else if count == 2 {
			path = path[:max(0, bytes.LastIndexByte(path, '/'))]
		}
	}
	if open {
		path = append(path, '/')
	}
	u.Path = string(path)
}

// dots returns 1 for ".", 2 for "..", however they are spelt, and otherwise 0.
func dots(segment string) int {
	if len(segment) <= len("%2e%2e") {
		if plain := unescape(segment); plain == "." || plain == ".." {
			return len(plain)
		}
	}
	return 0
}

func (u *URL) setQuery(text string) {
	set := querySet
	if u.special() {
		set = specialQuerySet
	}
	u.Query = "?" + escape(text, set)
}

func (u *URL) setFragment(text string) { u.Fragment = "#" + escape(text, fragmentSet) }

// Host returns the host name, with the port unless that is the scheme's own.
func (u *URL) Host() string { return u.Hostname + marked(":", u.Port) }

// Origin returns the scheme and the host, or "null" for a scheme that has no origins.
func (u *URL) Origin() string {
	if !u.special() || u.Scheme == "file" {
		return "null"
	}
	return u.Scheme + "://" + u.Host()
}

// String returns text that parses to the same URL.
func (u *URL) String() string {
	var authority string
	switch {
	case u.Username != "" || u.Password != "":
		authority = "//" + u.Username + marked(":", u.Password) + "@" + u.Host()
	case u.hasHost:
		authority = "//" + u.Host()
	case strings.HasPrefix(u.Path, "//"):
		authority = "/." // or the path would be read as a host
	}
	return u.Scheme + ":" + authority + u.Path + u.Query + u.Fragment
}
