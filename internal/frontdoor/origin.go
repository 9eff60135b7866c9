package frontdoor

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// group adds an origin group as it is reached by one protocol, and returns its
// name. It returns "" if every origin is disabled.
func (d *draft) group(r *resource, protocol string) string {
	d.use(r)
	made := d.im.groups.get(r, protocol, "-"+protocol, func() tenant.OriginGroup { return d.im.group(r, protocol) })
	group := made.value
	if !slices.ContainsFunc(group.Origins, func(o tenant.Origin) bool { return o.Enabled == nil }) {
		r.note(Lost, r.pos, "is left out, and its requests get 503: every origin is disabled")
		return ""
	}
	if d.OriginGroups == nil {
		d.OriginGroups = map[string]tenant.OriginGroup{}
	}
	group.Timeout = d.timeout()
	d.OriginGroups[made.name] = group
	return made.name
}

// timeout is the profile's, or in the first API the endpoint's.
func (d *draft) timeout() tenant.Duration {
	seconds := 60
	for _, r := range []*resource{d.source.parent, d.source} {
		if r != nil {
			seconds = r.properties.get("originResponseTimeoutSeconds").number(seconds, 1, 86400)
		}
	}
	return tenant.Duration(unless(seconds, 60)) * tenant.Duration(time.Second)
}

func (im *importer) group(r *resource, protocol string) (out tenant.OriginGroup) {
	if r.kind == groupType {
		p := r.properties
		balancing := p.get("loadBalancingSettings")
		out.LatencyBand = tenant.Duration(balancing.get("additionalLatencyInMilliseconds").number(0, 0, 60_000)) * tenant.Duration(time.Millisecond)
		out.Affinity = p.get("sessionAffinityState").on(false)
		out.Probe = probe(p.get("healthProbeSettings"), balancing, protocol)
		for _, origin := range r.children {
			out.Origins = append(out.Origins, im.origin(origin, protocol))
		}
	}
	if out.Origins == nil {
		out.Origins = []tenant.Origin{im.missingOrigin(r, protocol)}
	}
	return out
}

func probe(p, balancing *property, protocol string) *tenant.Probe {
	samples := balancing.get("sampleSize").number(4, 1, 32)
	required := balancing.get("successfulSamplesRequired").number(min(3, samples), 1, samples)
	over := p.get("probeProtocol")
	if saysNothing(p.value) || over.choice("", "http", "https", "NotSet") == "NotSet" {
		p.skip()
		return nil
	}
	if asked := over.choice(protocol, "http", "https"); asked != protocol {
		over.note(Differs, "is probed over %s, as requests are sent, and not over %s", strings.ToUpper(protocol), strings.ToUpper(asked))
	}
	out := &tenant.Probe{
		Method:   unless(strings.Replace(p.get("probeRequestType").choice("HEAD", "GET", "NotSet"), "NotSet", "HEAD", 1), "HEAD"),
		Interval: tenant.Duration(p.get("probeIntervalInSeconds").number(240, 1, 86400)) * tenant.Duration(time.Second),
		Samples:  unless(samples, 4), Required: unless(required, min(3, samples)),
	}
	at := p.get("probePath")
	out.Path = rooted(at.text())
	origins := []tenant.Origin{{URL: "http://origin" + placeholderDomain}}
	if !at.accepts(tenant.Document{OriginGroups: map[string]tenant.OriginGroup{"probed": {Origins: origins, Probe: out}}}) {
		out.Path = "/"
	}
	return out
}

// missingOrigin stands for the origins of something that has none in the template.
func (im *importer) missingOrigin(of *resource, protocol string) tenant.Origin {
	if url := im.givenURL(protocol, 0, "origin."+of.name, "origin.*"); url != "" {
		return tenant.Origin{URL: url}
	}
	of.lacks(Setting{"origin." + of.name, "URL", "an origin for " + of.String() + ", which has none in the template"})
	return tenant.Origin{URL: protocol + "://" + hostLabel(of.name) + placeholderDomain}
}

func (im *importer) origin(r *resource, protocol string) tenant.Origin {
	p := r.properties
	p.ignore("azureOrigin") // the resource that hostName belongs to
	ports := map[string]int{"http": unless(p.get("httpPort").number(80, 1, 65535), 80), "https": unless(p.get("httpsPort").number(443, 1, 65535), 443)}
	out := tenant.Origin{Priority: unless(p.get("priority").number(1, 1, 5), 1), Weight: unless(p.get("weight").number(50, 1, 1000), 50)}
	name := "origin." + r.parent.name + "." + r.name
	host, header := p.get("hostName"), p.get("originHostHeader")
	out.URL = im.givenURL(protocol, ports[protocol], name, "origin."+r.name, "origin."+r.parent.name, "origin.*")
	moved := out.URL != ""
	if host.skip(); !moved {
		out.URL = originURL(host.host(), protocol, ports[protocol])
		if why := im.objection(tenant.Document{Origins: []tenant.Origin{out}}); why != "" {
			r.lacks(Setting{name, "URL", r.String() + ": " + why})
			out.URL = protocol + "://" + hostLabel(r.name) + placeholderDomain
		} else if im.groups.of[r.parent] == nil { // once, and not for each protocol
			im.redirections = append(im.redirections, Setting{name, "URL", "now " + out.URL})
		}
	}
	if moved && header.hidden() && header.value.Text() == host.value.Text() {
		header.skip()
		out.HostHeader = authority(out.URL) // the template says "its own name", and now that is known
	} else if out.HostHeader = authority(header.host()); !header.accepts(tenant.Document{Origins: []tenant.Origin{out}}) {
		out.HostHeader = ""
	}
	if !p.get("enabledState").on(true) {
		out.Enabled = new(false)
	}
	out.SNI = serverName(p.get("enforceCertificateNameCheck"), out)
	if link := p.get("sharedPrivateLinkResource"); !saysNothing(link.value) {
		if link.skip(); !strings.HasPrefix(out.URL, "tunnel:") {
			link.note(Security, "loses its Private Link, and is dialled like any host; put the nodes in its network, or run `bulkhead connect` there and use %s",
				Setting{Name: name, Value: "tunnel://NAME"}.Flag())
		}
	}
	return out
}

// givenURL returns where --set puts an origin, or "".
func (im *importer) givenURL(protocol string, port int, names ...string) string {
	name, value := im.setting(names...)
	if name == "" {
		return ""
	}
	url := originURL(value, protocol, port)
	if why := im.objection(tenant.Document{Origins: []tenant.Origin{{URL: url}}}); why != "" {
		im.refuse(name, why)
	}
	return url
}

// originURL gives a host the scheme and the port that it lacks. A port of 0 is the scheme's.
func originURL(host, scheme string, port int) string {
	if host = strings.TrimSuffix(host, "/"); strings.Contains(host, "://") {
		return host
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		host = "[" + host + "]"
	}
	if _, _, err := net.SplitHostPort(host); err != nil && port != 0 {
		host += ":" + strconv.Itoa(port)
	}
	return scheme + "://" + host
}

// authority returns the host and port of a host or a URL.
func authority(host string) string {
	_, rest, _ := strings.Cut(originURL(host, "any", 0), "://")
	return rest
}

func withoutPort(authority string) string {
	host, _, _ := net.SplitHostPort(authority)
	return strings.Trim(cmp.Or(host, authority), "[]")
}

// serverName returns the name to verify, where that is not the default. Front
// Door checks the origin's own name, and the edge would check the Host header's.
func serverName(check *property, o tenant.Origin) string {
	checked, host := check.on(true), withoutPort(authority(o.URL))
	if !strings.HasPrefix(o.URL, "https:") {
		return ""
	}
	if !checked {
		check.note(Differs, "has its certificate's name checked, which cannot be turned off; set \"sni\" to a name that the certificate has")
	}
	if net.ParseIP(host) != nil || o.HostHeader == "" || strings.EqualFold(withoutPort(o.HostHeader), host) {
		return ""
	}
	return host
}
