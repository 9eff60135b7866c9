package translate

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	defaultPriority = 1
	defaultWeight   = 50
	// maxZone is as long as a node's --zone can be.
	maxZone = 253
)

func (t *translation) origin(path string, origin tenant.Origin) *fb.OriginT {
	t.report(tenant.OutOfRange(path, &origin))
	out := &fb.OriginT{
		Priority: byte(cmp.Or(origin.Priority, defaultPriority)),
		Weight:   uint16(cmp.Or(origin.Weight, defaultWeight)),
		Zone:     origin.Zone,
	}
	if len(origin.Zone) > maxZone {
		t.fail(path+".zone", "the zone's name is over %d bytes; write it as the nodes' --zone has it", maxZone)
	}
	if err := setAddress(out, origin.URL); err != nil {
		t.fail(path+".url", "%v", err)
		return out
	}
	name := out.Host
	if origin.HostHeader != "" {
		host, port, err := splitAuthority(origin.HostHeader)
		if err != nil {
			t.fail(path+".host_header", "%v", err)
		}
		name, out.HostHeader = host, joinAuthority(host, port)
	}
	if out.Scheme == fb.SchemeHTTPS {
		t.originTLS(path, origin, name, out)
	} else {
		t.refuseTLS(path, origin, out.Scheme)
	}
	if out.Scheme == fb.SchemeTunnel && (origin.Enabled == nil || *origin.Enabled) {
		t.need(image.NeedsTunnels)
	}
	t.grow(textSize(out))
	return out
}

func textSize(o *fb.OriginT) int {
	return len(o.Url) + len(o.Host) + len(o.HostHeader) + len(o.Sni) + len(o.Ca) + len(o.Zone)
}

func (t *translation) originTLS(path string, origin tenant.Origin, name string, out *fb.OriginT) {
	var err error
	if out.Sni = name; origin.SNI != "" {
		if out.Sni, err = singleHost(origin.SNI); err != nil {
			t.fail(path+".sni", "%v", err)
		}
	}
	if origin.CA != "" {
		if out.Ca, err = loadCA(origin.CA); err != nil {
			t.fail(path+".ca", "%v", err)
		}
	}
	if origin.ClientCert == "" && origin.ClientKey == "" {
		return
	}
	text := tenant.KeyPair{Cert: origin.ClientCert, Key: origin.ClientKey}
	if pair := t.pair(placedPair{text, path + ".client_cert", path + ".client_key"}); pair != nil {
		out.Client = &fb.KeyPairT{Chain: pair.chain, Key: pair.key}
		t.grow(len(pair.chain) + len(pair.key))
	}
}

// refuseTLS keeps an origin that the edge does not verify from looking as if it did.
func (t *translation) refuseTLS(path string, origin tenant.Origin, scheme fb.Scheme) {
	why := "without TLS; use an https:// URL, or remove it"
	if scheme == fb.SchemeTunnel {
		why = "on a tunnel, whose connector speaks TLS to the origin; remove it, and see `bulkhead connect --help`"
	}
	for _, field := range [...]struct{ name, value string }{
		{"sni", origin.SNI}, {"ca", origin.CA}, {"client_cert", origin.ClientCert}, {"client_key", origin.ClientKey},
	} {
		if field.value != "" {
			t.fail(path+"."+field.name, "%s has no effect %s", field.name, why)
			return
		}
	}
}

// setAddress fills in where an origin is. Its errors quote nothing that follows
// the host, nor a user name, since those can hold passwords.
func setAddress(out *fb.OriginT, url string) error {
	scheme, authority, found := strings.Cut(url, "://")
	authority = strings.TrimSuffix(authority, "/")
	scheme = strings.ToLower(scheme)
	switch {
	case url == "":
		return errors.New(`the origin has no URL; add "url", such as http://10.0.0.7:8080`)
	case !found:
		return errors.New("the origin's URL has no scheme; start it with http://, https://, h2c:// or tunnel://")
	case scheme == "http":
		out.Scheme, out.Port = fb.SchemeHTTP, 80
	case scheme == "https":
		out.Scheme, out.Port = fb.SchemeHTTPS, 443
	case scheme == "h2c":
		out.Scheme, out.Port = fb.SchemeH2C, 80
	case scheme == "tunnel":
		return setTunnel(out, strings.ToLower(authority))
	default:
		return fmt.Errorf("an origin cannot have the scheme %s; use http:// or https:// (both carry WebSocket), h2c:// for cleartext gRPC, or tunnel://", tenant.Quote(scheme))
	}
	if strings.Contains(authority, "@") {
		return errors.New("the origin's URL has a user name or password; remove it, and let clients send their own")
	}
	if strings.ContainsAny(authority, "/?#") {
		return errors.New(`the origin's URL has a path or a query; end it after the port, and set "origin_path" on the route`)
	}
	host, port, err := splitAuthority(authority)
	if err != nil {
		return err
	}
	if address, err := netip.ParseAddr(host); err == nil && (address.IsLinkLocalUnicast() || address.IsMulticast() || address.IsUnspecified()) {
		return fmt.Errorf("%s is a link-local, multicast or unspecified address; use the server's own, or 127.0.0.1 for this machine", host)
	}
	out.Host, out.Port = host, cmp.Or(port, out.Port)
	out.Url = scheme + "://" + joinAuthority(host, out.Port)
	return nil
}

// setTunnel is setAddress for what follows tunnel://.
func setTunnel(out *fb.OriginT, name string) error {
	switch {
	case name == "":
		return errors.New("the tunnel has no name; write the one that its token was made for, as in tunnel://office")
	case strings.Contains(name, "@"):
		return errors.New("the tunnel's URL has a user name or token; remove it, and give the token to `bulkhead connect`")
	case strings.ContainsAny(name, "/?#"):
		return errors.New(`the tunnel's URL has a path or a query; end it after the name, and set "origin_path" on the route`)
	case strings.Contains(name, ":"):
		return errors.New("a tunnel has no port; end the URL after its name, and give the port to `bulkhead connect --origin`")
	case !validName(name):
		return fmt.Errorf("%s is not a valid tunnel name; use 1 to %d of a-z, 0-9, dot, underscore and hyphen, starting with a letter or digit",
			tenant.Quote(name), maxName)
	}
	out.Scheme, out.Host, out.Url = fb.SchemeTunnel, name, "tunnel://"+name
	return nil
}

// splitAuthority returns the canonical host of "host" or "host:port", and its
// port or zero.
func splitAuthority(authority string) (host string, port uint16, err error) {
	host = authority
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') && !strings.Contains(host, "/") {
		if host = authority[:colon]; strings.Contains(host, ":") && !strings.HasPrefix(host, "[") {
			return "", 0, fmt.Errorf("%s has several colons; put an IPv6 address in brackets, as in [::1]:8080", tenant.Quote(authority))
		}
		number, err := strconv.ParseUint(authority[colon+1:], 10, 16)
		if err != nil || number == 0 {
			return "", 0, fmt.Errorf("%s is not a port; use 1 to 65535", tenant.Quote(authority[colon+1:]))
		}
		port = uint16(number)
	}
	host, err = singleHost(host)
	return host, port, err
}

func joinAuthority(host string, port uint16) string {
	authority := net.JoinHostPort(host, strconv.Itoa(int(port)))
	return strings.TrimSuffix(authority, ":0")
}

func singleHost(host string) (string, error) {
	if strings.Contains(host, "*") {
		return "", fmt.Errorf("%s is a wildcard; name one host", tenant.Quote(host))
	}
	return tenant.CanonicalHost(host)
}
