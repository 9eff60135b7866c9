package match

import (
	"bytes"
	"crypto/tls"
	"net/netip"
	"strconv"
)

// extract appends to s.texts the values that the request has for a part. One that needs
// no name has one value, perhaps empty, and an ambiguous path has two.
func (s *Subject) extract(part Part, name string) {
	switch part {
	case Path, FileName, FileExtension:
		path := s.normalPath()
		if s.texts = append(s.texts, part.of(path.wide)); path.strict != nil {
			s.texts = append(s.texts, part.of(path.strict))
		}
	case Header:
		s.requestFields(name)
	case Cookie:
		s.cookies(name)
	case QueryParam, PostArg:
		s.parameters(part, name, true)
	default:
		s.texts = append(s.texts, s.single(part))
	}
}

func (s *Subject) single(part Part) []byte {
	mark := len(s.made)
	switch part {
	case Query:
		return s.query()
	case Body:
		return s.body
	case Host:
		return s.Host
	case Method:
		return s.Method
	case Scheme:
		return bytesOf(s.scheme())
	case HTTPVersion:
		return bytesOf(s.Version)
	case TLSVersion:
		return bytesOf(tlsVersion(s.TLS))
	case Country:
		return s.locate()
	case Device:
		return bytesOf(s.device())
	case Bot:
		return bytesOf(s.bot().class.String())
	case BotName:
		return bytesOf(s.bot().botName)
	case Reputation:
		return bytesOf(s.reputation())
	case BodySize:
		s.made = s.appendBodySize(s.made)
	case URL:
		s.made = s.appendURL(s.made)
	case ClientIP, SocketIP:
		s.made = s.address(part).AppendTo(s.made)
	case ClientPort:
		s.made = strconv.AppendUint(s.made, uint64(s.Socket.Port()), 10)
	case ServerPort:
		s.made = strconv.AppendUint(s.made, uint64(s.ServerPort), 10)
	}
	return s.since(mark)
}

// found adds one of what may be very many values, and reports whether to go on.
func (s *Subject) found(text []byte) bool {
	s.texts = append(s.texts, text)
	return s.spend(sliceSize * keepCost)
}

func (s *Subject) requestFields(lower string) {
	switch {
	case lower == "host":
		s.found(s.Authority)
	case lower == "upgrade" && len(s.Upgrade) > 0:
		s.found(s.Upgrade)
	case lower == "content-length" && s.SaysLength:
		mark := len(s.made)
		s.made = strconv.AppendInt(s.made, s.Length, 10)
		s.found(s.since(mark))
	default:
		s.fields(s.Header, lower)
	}
}

func (s *Subject) fields(header []Field, lower string) {
	if !s.spend(len(header)) {
		return
	}
	for i := range header {
		if f := &header[i]; len(f.Name) == len(lower) && equalFold(f.Name, lower) && !s.found(f.Value) {
			return
		}
	}
}

func (s *Subject) firstField(lower string) string {
	for i := range s.Header {
		if f := &s.Header[i]; len(f.Name) == len(lower) && equalFold(f.Name, lower) {
			return view(f.Value)
		}
	}
	return ""
}

func trimBlanks(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	for len(text) > 0 && (text[len(text)-1] == ' ' || text[len(text)-1] == '\t') {
		text = text[:len(text)-1]
	}
	return text
}

// isForm goes by any Content-Type, since origins disagree on which of several counts.
func (s *Subject) isForm() bool {
	const form = "application/x-www-form-urlencoded"
	for _, f := range s.Header {
		if equalFold(f.Name, "content-type") && equalFold(f.Value[:min(len(f.Value), len(form))], form) {
			return true
		}
	}
	return false
}

func (s *Subject) scheme() string {
	if s.Secure {
		return "https"
	}
	return "http"
}

func tlsVersion(number uint16) string {
	if number < tls.VersionTLS10 || number > tls.VersionTLS13 {
		return ""
	}
	return [...]string{"1.0", "1.1", "1.2", "1.3"}[number-tls.VersionTLS10]
}

func (s *Subject) address(part Part) netip.Addr {
	if part == SocketIP {
		return s.Socket.Addr().Unmap()
	}
	return s.Client.Unmap()
}

func (s *Subject) locate() []byte {
	if s.country[0] == 0 {
		known := false
		if s.Geography != nil {
			s.country, known = s.Geography.Country(s.Client.Unmap())
		}
		if !known {
			s.country = [2]byte{'Z', 'Z'}
		}
	}
	return s.country[:]
}

// appendHost appends the host as a URL has it.
func (s *Subject) appendHost(dst []byte) []byte {
	if bytes.IndexByte(s.Host, ':') < 0 {
		return append(dst, s.Host...)
	}
	return append(append(append(dst, '['), s.Host...), ']')
}

func (s *Subject) appendURL(dst []byte) []byte {
	dst = s.appendHost(append(append(dst, s.scheme()...), "://"...))
	if colon := bytes.LastIndexByte(s.Authority, ':'); colon >= 0 && s.Authority[len(s.Authority)-1] != ']' {
		dst = append(dst, s.Authority[colon:]...)
	}
	if view(s.Target) == "*" {
		return dst
	}
	return append(dst, s.Target...)
}
