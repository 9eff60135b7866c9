package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// homeNodes are drawn on one page, and homeLeaders are the tenants in each short list.
	homeNodes, homeLeaders = 30, 5
	// homeCensuses bounds the sites of a page whose tenants are counted. censusWait is how
	// long the page waits for that: the live page gets the rest.
	homeCensuses, censusWait = 3, 40 * time.Millisecond
)

// home is the first page. Viewers share it, so it never changes once it is loaded.
type home struct {
	Query   wire.PictureQuery
	Picture *wire.Picture
	Sites   []siteDrawing
	Verdict fleetVerdict
	// Missing is what was asked for as a tenant, where there is none.
	Missing string
	// A tenant's token has none of these, and the traffic is nil where control cannot give it.
	Status  *wire.Status
	Traffic *fleetFlow
	Leaders *wire.TrafficLeaders
}

func (c *Console) homeRoutes() {
	loads := newSharedLoads[homeKey, *home]()
	c.get("/{$}", func(v *visit) error {
		query := v.r.URL.Query()
		offset, _ := strconv.Atoi(query.Get("offset")) // Anything else is the first page.
		q := wire.PictureQuery{Tenant: strings.TrimSpace(query.Get("tenant")), Site: query.Get("site"), Offset: max(offset, 0), Limit: homeNodes}
		if q.Tenant == "" && v.who.Scope == wire.ScopeTenant {
			return v.redirect(tenantPath(v.who.Tenant))
		}
		if !v.wantsEvents() {
			if name := tenantMeant(v, q.Tenant); name != q.Tenant {
				query.Set("tenant", name)
				return v.redirect("/?" + query.Encode())
			}
		}
		p := page{view: "home", title: "Fleet", section: "fleet", scripts: []string{"home.js"}, every: pulseEvery}
		p.load = func(v *visit) (any, error) {
			load := func() (*home, error) { return loadHome(v.ctx, v.api, q, v.who.Scope == wire.ScopeTenant) }
			if !v.live {
				return load()
			}
			return loads.get(homeKey{q, v.who.Scope, v.who.Tenant}, load)
		}
		return v.serve(p)
	})
}

// homeKey is all that decides what the API answers for the page.
type homeKey struct {
	query  wire.PictureQuery
	scope  wire.Scope
	tenant string
}

// tenantMeant returns the tenant that a name, a host or a URL stands for, or else the text itself.
func tenantMeant(v *visit, text string) string {
	name := strings.ToLower(text)
	if text == "" {
		return ""
	}
	if _, err := v.api.Picture(v.ctx, wire.PictureQuery{Tenant: name, Limit: 1}); err == nil {
		return name
	}
	if address, err := url.Parse("//" + strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://")); err == nil && address.Host != "" {
		if place, err := v.api.Where(v.ctx, address.Host); err == nil {
			return place.Tenant
		}
	}
	return text
}

func loadHome(ctx context.Context, api *wire.Client, q wire.PictureQuery, confined bool) (*home, error) {
	h := &home{Query: q}
	var calls errgroup.Group
	calls.Go(func() error { return h.loadPicture(ctx, api, confined) })
	if !confined {
		calls.Go(func() (err error) {
			h.Status, err = api.Status(ctx)
			return err
		})
		// Whoever was paged needs the rest of the page, with or without these.
		calls.Go(func() error {
			if traffic, err := api.FleetTraffic(ctx, ""); err == nil {
				h.Traffic = flowOf(traffic)
			}
			h.Leaders, _ = api.TrafficLeaders(ctx, homeLeaders)
			return nil
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	if confined {
		h.Verdict = judgeOwn(h.Picture)
	} else {
		h.Verdict = h.judge(time.Now())
	}
	return h, nil
}

func (h *home) loadPicture(ctx context.Context, api *wire.Client, confined bool) (err error) {
	h.Picture, err = api.Picture(ctx, h.Query)
	unknown := wire.IsStatus(err, http.StatusNotFound) || wire.IsStatus(err, http.StatusUnprocessableEntity) || wire.IsStatus(err, http.StatusBadRequest)
	if unknown && h.Query.Tenant != "" && !confined {
		h.Missing, h.Query.Tenant = h.Query.Tenant, ""
		h.Picture, err = api.Picture(ctx, h.Query)
	}
	if err != nil {
		return err
	}
	h.Sites = drawSites(h.Picture, confined)
	if h.Picture.Tenant == "" || confined {
		return nil
	}
	var calls errgroup.Group
	counted := homeCensuses
	if len(h.Picture.Items) < h.Picture.Matching {
		counted = 1 // the order of the sites follows their health, and each new one is a new count
	}
	for i := range h.Sites[:min(len(h.Sites), counted)] {
		calls.Go(func() error {
			site := &h.Sites[i]
			census, err := api.Neighbours(ctx, h.Picture.Tenant, cmp.Or(site.Site, wire.NoSite), censusWait)
			if wire.IsStatus(err, http.StatusNotFound) { // its nodes are all of an earlier release
				return nil
			} else if err == nil {
				site.addCensus(census)
			}
			return err
		})
	}
	return calls.Wait()
}

// Link returns the page's address with another tenant or site, from the first node on.
func (h *home) Link(tenant, site string) string {
	return homeLink(wire.PictureQuery{Tenant: tenant, Site: site})
}

// Previous returns the address of the page of nodes before this, or "".
func (h *home) Previous() string {
	return h.turn(h.Query.Offset > 0, max(min(h.Query.Offset, h.Picture.Matching)-h.Picture.Limit, 0))
}

// Next returns the address of the page of nodes after this, or "".
func (h *home) Next() string { return h.turn(h.Last() < h.Picture.Matching, h.Last()) }

// First is the place of the page's first node, from one.
func (h *home) First() int { return h.Query.Offset + 1 }

// Last is the place of the page's last node.
func (h *home) Last() int { return h.Query.Offset + len(h.Picture.Items) }

func (h *home) turn(exists bool, offset int) string {
	if !exists {
		return ""
	}
	return homeLink(wire.PictureQuery{Tenant: h.Query.Tenant, Site: h.Query.Site, Offset: offset})
}

func homeLink(q wire.PictureQuery) string {
	query := url.Values{}
	for name, value := range map[string]string{"tenant": q.Tenant, "site": q.Site, "offset": strings.TrimLeft(strconv.Itoa(q.Offset), "0")} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return strings.TrimSuffix("/?"+query.Encode(), "?")
}
