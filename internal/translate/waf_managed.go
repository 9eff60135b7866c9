package translate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	defaultBodyLimit = 128 << 10
	defaultThreshold = 5
	// maxAllowed bounds methods and content_types, and maxManagedText any one name or value.
	maxAllowed     = 100
	maxManagedText = 256
)

var (
	ordinaryMethods = []string{"GET", "HEAD", "POST", "OPTIONS", "PUT", "PATCH", "DELETE"}
	ordinaryTypes   = []string{
		"application/x-www-form-urlencoded", "multipart/form-data", "application/json", "application/*+json", "application/xml", "text/xml",
		"application/*+xml", "text/plain", "text/csv", "application/x-ndjson", "application/graphql", "application/csp-report",
		"application/protobuf", "application/x-protobuf", "application/octet-stream", "application/pdf",
		"application/zip", "image/*", "audio/*", "video/*",
	}
	typePattern = regexp.MustCompile(`^[a-z0-9.+_*-]+(/[a-z0-9.+_*-]+)?$`)
)

// tuning returns nil where there are no managed rules. It leaves m.Do to its caller.
func (t *translation) tuning(path string, m *tenant.Managed) *fb.ManagedT {
	if m == nil {
		return nil
	}
	switch tenant.Plain(m.RuleSet) {
	case "none", "false", "off", "no":
		return nil
	case "", "owasp", "true", "on", "yes":
	default:
		t.fail(path, "there are no managed rules called %s; write owasp, or none", tenant.Quote(m.RuleSet))
	}
	t.report(tenant.OutOfRange(path, m))
	paranoia := cmp.Or(m.Paranoia, 1)
	out := &fb.ManagedT{
		BodyLimit: defaultBodyLimit, Responses: m.Responses, Paranoia: byte(paranoia), LogParanoia: byte(cmp.Or(m.LogParanoia, paranoia)),
		Threshold: int32(cmp.Or(m.Threshold, defaultThreshold)),
		Methods:   t.allowedList(path+".methods", m.Methods, ordinaryMethods, m.Strict, t.allowedMethod),
	}
	if out.LogParanoia < out.Paranoia {
		t.fail(path+".log_paranoia", "log_paranoia is below paranoia, which is %d; raise it, or leave it out", paranoia)
	}
	t.inspectedBody(path, m, out)
	types := ordinaryTypes
	if !out.BlocksOversize { // a stream's body passes unseen, which that setting rules out
		types = append(slices.Clip(types), "application/grpc*")
	}
	out.ContentTypes = t.allowedList(path+".content_types", m.ContentTypes, types, m.Strict, t.allowedType)
	t.adjustments(path, m, out)
	t.grow(tableSize)
	return out
}

func (t *translation) inspectedBody(path string, m *tenant.Managed, out *fb.ManagedT) {
	if m.BodyLimit != nil {
		if out.BodyLimit = int32(*m.BodyLimit); *m.BodyLimit < 0 || *m.BodyLimit > image.MaxBodyLimit {
			t.fail(path+".body_limit", "body_limit is out of range; write a size from 0 to %dMiB, and say with oversize what becomes of longer bodies", image.MaxBodyLimit>>20)
		}
	}
	out.BlocksOversize = t.word(path+".oversize", "oversize", cmp.Or(m.Oversize, "inspect_start"), []string{"inspect_start", "block"}, "inspect_start:allow,partial,process_partial block:reject,deny,refuse") == 1
	if out.BlocksOversize && out.BodyLimit == 0 {
		t.fail(path+".oversize", "with a body_limit of 0, this would block every request that has a body; raise the limit, or leave oversize out")
	}
}

// word returns the index of a field's value among names, or 0 after a problem.
func (t *translation) word(path, field, value string, names []string, others string) int {
	index := slices.IndexFunc(names, func(name string) bool { return tenant.Plain(name) == tenant.Plain(value) })
	if value == "" {
		t.fail(strings.TrimSuffix(path, "."+field), "%q is missing; add one of %s", field, strings.Join(names, ", "))
	} else if index < 0 {
		t.fail(path, "%s cannot be %s; %s", field, tenant.Quote(value), suggestName(value, names, others))
	}
	return max(index, 0)
}

func (t *translation) allowedList(path string, given, ordinary []string, strict bool, canonical func(path, value string) string) (out []string) {
	switch {
	case given == nil && strict:
		return nil
	case given == nil:
		given = []string{"default"}
	case len(given) == 0 || len(given) > maxAllowed:
		t.fail(path, "the list has %d values; give it from 1 to %d, or leave it out", len(given), maxAllowed)
		return nil
	}
	for i, value := range given {
		if strings.EqualFold(value, "default") {
			out = append(out, ordinary...)
		} else {
			out = append(out, canonical(tenant.IndexPath(path, i), value))
		}
	}
	slices.Sort(out)
	out = slices.Compact(out)
	t.growBy(out)
	return out
}

func (t *translation) allowedMethod(path, method string) string {
	if !httpguts.ValidHeaderFieldName(method) || len(method) > maxManagedText || strings.Contains(method, "*") {
		t.fail(path, "%s is not a method; write a list such as [default, PROPFIND]", tenant.Quote(method))
	}
	return strings.ToUpper(method)
}

func (t *translation) allowedType(path, value string) string {
	lower := strings.ToLower(value)
	if lower == "*/*" || lower == "*" {
		return "*"
	}
	if !typePattern.MatchString(lower) || !strings.Contains(lower, "/") || strings.Count(lower, "*") > 1 || len(lower) > maxManagedText {
		t.fail(path, "%s is not a content type; write one such as text/csv or image/*, with no parameters and one * at most", tenant.Quote(value))
	}
	return lower
}
