package translate

import (
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// derivation is a group as it is reached by one protocol.
type derivation struct {
	group  int32
	secure bool
}

// groupChoice returns the groups that a rule sends plain and secure requests to.
func (t *translation) groupChoice(path string, choice *tenant.GroupChoice, d *tenant.Document) (plain, secure int32) {
	protocol := t.protocol(path+".protocol", choice.Protocol)
	index, ok := t.groupIndex[choice.Name]
	switch {
	case choice.Name == "":
		t.fail(path, `the action names no origin group; write it as in "origin_group: web"`)
	case ok && protocol == "":
		return index, index
	case ok:
		return t.derive(path, derivation{index, protocol == "https"}), t.derive(path, derivation{index, protocol != "http"})
	case t.partial && (choice.Name == tenant.DefaultGroup || d.OriginGroups == nil): // the other half may bring it
	case len(t.groupIndex) == 0:
		t.fail(path, `there is no origin group %s; define it under "origin_groups"`, tenant.Quote(choice.Name))
	default:
		t.fail(path, "there is no origin group %s; %s", tenant.Quote(choice.Name), suggest(choice.Name, slices.Sorted(maps.Keys(t.groupIndex))))
	}
	return noGroup, noGroup
}

// derive returns a group of the origins that have a protocol. Where none has, those on
// the other protocol's usual port are taken to answer on this one's too. Tunnels are in both
// groups, since their connectors choose the protocol.
func (t *translation) derive(path string, want derivation) int32 {
	if index, ok := t.derivedIndex[want]; ok {
		return index
	}
	group, scheme := *t.out.Groups[want.group], "http"
	if want.secure {
		scheme = "https"
	}
	all := group.Origins
	group.Origins = slices.DeleteFunc(slices.Clone(all), func(o *fb.OriginT) bool { return !isTunnel(o) && (o.Scheme == fb.SchemeHTTPS) != want.secure })
	if len(group.Origins) == len(all) {
		return want.group
	}
	if !slices.ContainsFunc(group.Origins, func(o *fb.OriginT) bool { return !isTunnel(o) }) {
		group.Origins = append(onOtherPort(all, scheme), group.Origins...)
	}
	if len(group.Origins) == 0 {
		t.fail(path+".protocol", `the group %s has no %s:// origin, and its ports do not tell where one would be; list one in the group, or remove "protocol"`,
			tenant.Quote(group.Name), scheme)
	}
	group.Name += " over " + scheme
	t.grow(len(group.Name))
	if group.Probe != nil {
		t.grow(len(group.Probe.Path))
	}
	for _, o := range group.Origins {
		if t.grow(textSize(o)); o.Client != nil {
			t.grow(len(o.Client.Chain) + len(o.Client.Key))
		}
	}
	if t.derivedIndex == nil {
		t.derivedIndex = map[derivation]int32{}
	}
	t.derivedIndex[want] = int32(len(t.out.Groups) + len(t.derivedGroups))
	t.derivedGroups = append(t.derivedGroups, &group)
	return t.derivedIndex[want]
}

func isTunnel(o *fb.OriginT) bool { return o.Scheme == fb.SchemeTunnel }

// onOtherPort returns, under another scheme, the origins that are on their own one's usual port.
func onOtherPort(origins []*fb.OriginT, scheme string) (switched []*fb.OriginT) {
	for _, o := range origins {
		next := &fb.OriginT{Host: o.Host, Priority: o.Priority, Weight: o.Weight, HostHeader: o.HostHeader, Zone: o.Zone}
		switch {
		case o.Scheme == fb.SchemeHTTPS && o.Port == 443:
			next.Scheme, next.Port = fb.SchemeHTTP, 80
		case o.Scheme == fb.SchemeHTTP && o.Port == 80:
			next.Scheme, next.Port, next.Sni = fb.SchemeHTTPS, 443, o.Host
			if name, _, err := splitAuthority(o.HostHeader); err == nil {
				next.Sni = name
			}
		default:
			continue
		}
		next.Url = scheme + "://" + joinAuthority(next.Host, next.Port)
		switched = append(switched, next)
	}
	return switched
}
