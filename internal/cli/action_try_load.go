package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/edge/route"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// load takes the action from an image, as a worker does, and completes the request with
// what the tenant decides of it.
func (c *actionTestCommand) load(con *console, r *contract.Request) (*trial, error) {
	s, err := c.subject(con, r)
	if err == nil {
		err = c.amend(s)
	}
	if err != nil {
		return nil, err
	}
	img, err := c.image(con, s)
	if err != nil {
		return nil, err
	}
	if r.URL.Host == "" {
		r.URL.Host = strings.Replace(s.Domains[0].Host, "*", "www", 1)
	}
	routeName, origins := routeOf(img, r)
	r.Origins = c.origins(origins)

	var action fb.Action
	index := slices.Index(slices.Sorted(maps.Keys(s.Actions)), s.action)
	img.Actions(&action, index)
	versions := action.UnPack().Versions
	version, err := c.version(versions, r.Event().Headers)
	if err != nil {
		return nil, err
	}
	r.Action, r.Version = s.action, versions[version].Name

	t := &trial{program: sandbox.ProgramsOf(&img.Tenant)[index][version], onRequest: action.OnRequest(), onResponse: action.OnResponse(), route: routeName}
	t.report = trialReport{File: c.File, Method: r.Method, URL: r.URL.String(), TimeoutSeconds: t.program.Timeout.Seconds()}
	t.locate = func(f *sandbox.Failure) finding { return finding{c.File, f.Line, f.Column, f.Message} }
	if s.written != nil {
		t.report.Tenant, t.report.Action, t.report.Version = s.Name, r.Action, r.Version
		script := slices.DeleteFunc(translate.Scripts(s.Document), func(other translate.Script) bool { return other.Action != s.action })[version]
		t.locate = func(f *sandbox.Failure) finding {
			return findingOf(s.written.LocateIn(tenant.Problem{Path: script.Path, Message: f.Message}, script.Code, f.Line, f.Column))
		}
	}
	return t, nil
}

func (c *actionTestCommand) image(con *console, s *subject) (*image.Image, error) {
	problems := translate.Check(s.Document)
	for _, problem := range problems {
		if s.written == nil {
			con.warnf("%s: %s", c.File, problem.Message)
		} else {
			con.warnf("%s: %s", place(s.written, problem.Path), problem.Message)
		}
	}
	if len(problems) > 0 {
		return nil, errReported
	}
	data, err := translate.Sketch(s.Document, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.File, err)
	}
	return image.Open(data)
}

// version returns the index of the one that is named, or else of the one that the edge would choose.
func (c *actionTestCommand) version(versions []*fb.ActionVersionT, headers []sandbox.Pair) (int, error) {
	var names []string
	for i, v := range versions {
		value, sent := contract.Lookup(headers, v.Header)
		if v.Name == c.ActionVersion || c.ActionVersion == "" && sent && (v.Value == "" || v.Value == value) {
			return i, nil
		}
		names = append(names, v.Name)
	}
	if c.ActionVersion != "" {
		return 0, fmt.Errorf("the action has no version %s; it has %s", tenant.Quote(c.ActionVersion), strings.Join(names, ", "))
	}
	return 0, nil
}

// routeOf returns the name of the request's route, and its origins. A host that is not the
// tenant's is routed as its first domain is.
func routeOf(img *image.Image, r *contract.Request) (name string, origins []sandbox.Origin) {
	var (
		domain fb.Domain
		routed fb.Route
		group  fb.Group
	)
	if host, _ := tenant.CanonicalHost(r.URL.Hostname()); img.FindDomain([]byte(host), &domain) < 0 {
		img.Domains(&domain, 0)
	}
	match, found := route.Find(img, &domain, []byte(route.Normalise(r.Event().URI)), r.URL.Scheme == "https")
	if !found {
		return "", nil
	}
	if img.Routes(&routed, match.Route); routed.Group() >= 0 {
		img.Groups(&group, int(routed.Group()))
		for i, o := range group.UnPack().Origins {
			origins = append(origins, sandbox.Origin{ID: i, Name: contract.OriginName(o.Url), Weight: int(o.Weight), Priority: int(o.Priority)})
		}
	}
	return string(routed.Name()), origins
}

// origins returns those of the flags, with a tenant file's defaults, or else the route's.
func (c *actionTestCommand) origins(routed []sandbox.Origin) (origins []sandbox.Origin) {
	if len(c.Origin) == 0 {
		return routed
	}
	for i, name := range c.Origin {
		origins = append(origins, sandbox.Origin{ID: i, Name: contract.OriginName(name), Weight: 50, Priority: 1})
	}
	return origins
}
