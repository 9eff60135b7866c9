package weburl

import "strings"

// Set assigns to a part, which has its name in JavaScript: "protocol", "search" and so on.
// As there, it ignores a value that the part cannot have.
func (u *URL) Set(part, value string) {
	text := dropBreaks(value)
	server := u.Hostname != "" && u.Scheme != "file"
	switch {
	case part == "protocol":
		u.changeScheme(text)
	case part == "username" && server:
		u.Username = escape(value, userinfoSet)
	case part == "password" && server:
		u.Password = escape(value, userinfoSet)
	case part == "host" && !u.opaque, part == "hostname" && !u.opaque:
		u.changeHost(text, part == "host")
	case part == "port" && value == "":
		u.Port = ""
	case part == "port" && server:
		u.setPort(leadingDigits(text))
	case part == "pathname" && !u.opaque:
		if text == "" && !u.hasHost {
			text = "/"
		}
		u.setPath(u.slashes(text))
	case part == "search" && value == "":
		u.Query = ""
	case part == "search":
		u.setQuery(dropBreaks(strings.TrimPrefix(value, "?")))
	case part == "hash" && value == "":
		u.Fragment = ""
	case part == "hash":
		u.setFragment(dropBreaks(strings.TrimPrefix(value, "#")))
	}
}

func (u *URL) changeScheme(text string) {
	scheme, _ := cutScheme(text + ":")
	if _, special := defaultPort(scheme); scheme == "" || special != u.special() {
		return
	}
	if scheme == "file" && u.needsHost() || u.Scheme == "file" && u.Hostname == "" {
		return
	}
	u.Scheme = scheme
	u.setPort(u.Port)
	if scheme == "file" {
		u.setHostname(u.Hostname)
	}
}

func (u *URL) changeHost(text string, takesPort bool) {
	text, _ = cutBefore(u.slashes(text), "/?#")
	host, port, hasPort := cutPort(text)
	if hasPort && (!takesPort || u.Scheme == "file") || host == "" && (hasPort || u.needsHost()) {
		return
	}
	if u.setHostname(host) {
		u.setPort(leadingDigits(port))
	}
}

func (u *URL) needsHost() bool { return u.Username != "" || u.Password != "" || u.Port != "" }

func leadingDigits(text string) string { return text[:len(text)-len(strings.TrimLeft(text, digits))] }
