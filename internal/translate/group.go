package translate

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	defaultTimeout        = tenant.Duration(60 * time.Second)
	defaultConnectTimeout = tenant.Duration(5 * time.Second)
	defaultRetries        = 2
	defaultProbeInterval  = tenant.Duration(30 * time.Second)
	defaultProbeSamples   = 4
	defaultProbePasses    = 3
)

func (t *translation) groups(d *tenant.Document) {
	t.groupIndex = map[string]int32{}
	if len(d.Origins) > 0 {
		t.group("", tenant.DefaultGroup, tenant.OriginGroup{Origins: d.Origins})
	}
	for _, name := range slices.Sorted(maps.Keys(d.OriginGroups)) {
		path := tenant.KeyPath("origin_groups", name)
		if _, taken := t.groupIndex[name]; taken {
			t.fail(path, `"origins" is already the group named %q; rename this group, or move those origins into it`, name)
			continue
		}
		if !validName(strings.ToLower(name)) {
			t.fail(path, "%s is not a valid group name; use 1 to %d letters, digits, dots, underscores and hyphens, starting with a letter or digit",
				tenant.Quote(name), maxName)
		}
		t.group(path, name, d.OriginGroups[name])
	}
}

func (t *translation) group(path, name string, group tenant.OriginGroup) {
	t.report(tenant.OutOfRange(path, &group))
	out := &fb.GroupT{
		Name:           name,
		LatencyBand:    int64(group.LatencyBand),
		Affinity:       group.Affinity,
		Timeout:        int64(cmp.Or(group.Timeout, defaultTimeout)),
		ConnectTimeout: int64(cmp.Or(group.ConnectTimeout, defaultConnectTimeout)),
		IdleTimeout:    int64(group.IdleTimeout),
		Retries:        defaultRetries,
	}
	if group.Retries != nil {
		out.Retries = byte(*group.Retries)
	}
	list := tenant.KeyPath(path, "origins")
	for i, origin := range group.Origins {
		if translated := t.origin(tenant.IndexPath(list, i), origin); origin.Enabled == nil || *origin.Enabled {
			out.Origins = append(out.Origins, translated)
		}
	}
	if len(group.Origins) == 0 {
		t.fail(list, `the group %s has no origins; list at least one under "origins"`, tenant.Quote(name))
	} else if len(out.Origins) == 0 {
		t.fail(list, `every origin of the group %s is disabled; enable one, or answer with "respond" instead`, tenant.Quote(name))
	}
	if group.Probe != nil {
		out.Probe = t.probe(path+".probe", group.Probe)
	}
	t.groupIndex[name] = int32(len(t.out.Groups))
	t.out.Groups = append(t.out.Groups, out)
	t.grow(len(name))
}

func (t *translation) probe(path string, probe *tenant.Probe) *fb.ProbeT {
	t.report(tenant.OutOfRange(path, probe))
	method := strings.ToUpper(cmp.Or(probe.Method, http.MethodHead))
	if method != http.MethodHead && method != http.MethodGet {
		t.fail(path+".method", "a probe cannot use the method %s; use HEAD or GET", tenant.Quote(probe.Method))
	}
	samples := cmp.Or(probe.Samples, defaultProbeSamples)
	passes := cmp.Or(probe.Required, min(defaultProbePasses, samples))
	if passes > samples {
		t.fail(path+".required", `%d probes of the last %d can never pass; lower "required" or raise "samples"`, passes, samples)
	}
	target := cmp.Or(probe.Path, "/")
	t.checkPath(path+".path", target, "#")
	target = escapePath(target)
	t.grow(len(target))
	return &fb.ProbeT{
		Path:     target,
		Method:   method,
		Interval: int64(cmp.Or(probe.Interval, defaultProbeInterval)),
		Samples:  byte(samples),
		Passes:   byte(passes),
	}
}
