package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// Past rowSeats, a row leaves out the workers that are well and not in the chosen shard.
	rowSeats = 64
	// sitesUnfolded have a link each in plain view.
	sitesUnfolded = 12
	// confiningSign marks a cell that is well, and holds a suspect or a culprit.
	confiningSign = "⊘"
)

// look is how a health is drawn and said. The sign carries the meaning where colour does not.
type look struct{ Sign, Label string }

var looks = map[wire.SeatHealth]look{
	wire.SeatHealthy: {"✓", "Healthy"}, wire.SeatBusy: {"◐", "Busy"}, wire.SeatSaturated: {"▲", "Saturated"},
	wire.SeatStarting: {"↑", "Starting"}, wire.SeatDraining: {"↓", "Draining"}, wire.SeatRestarted: {"↻", "Just restarted"},
	wire.SeatFrozen: {"\u2744\ufe0e", "Frozen"}, wire.SeatDown: {"✕", "Down"}, wire.SeatUnknown: {"?", "Unknown"},
}

var endings = map[wire.IncidentKind]string{
	wire.Crash: "Crashed", wire.Hang: "Hung", wire.Killed: "Killed from outside", wire.Frozen: "Frozen by a signal", wire.MemoryGrowth: "Ran out of memory",
}

// siteDrawing is the nodes of one site that are on the page.
type siteDrawing struct {
	wire.SiteTally
	Rows []rowDrawing
	// Census, if it was taken, is who shares the chosen tenant's shards here.
	Census *wire.Census
}

// rowDrawing is one node.
type rowDrawing struct {
	*wire.NodePicture
	Drawn, Cells []seatDrawing
	// Troubles are its other processes that are sick.
	Troubles []seatDrawing
	// Folded counts the workers that are left out, and Rate is that of all its seats.
	Folded, Rate int
	Sharing      *wire.CensusLayer
}

// seatDrawing is one process.
type seatDrawing struct {
	wire.Seat
	look
	ID, Class string
	// Name is what a cell or a sick process is called, and Details has a line for each fact.
	Name, Details string
}

// drawSites keeps a fleet that fits one page in order of name, so that rows do not move.
func drawSites(picture *wire.Picture, confined bool) (sites []siteDrawing) {
	if len(picture.Items) == picture.Matching {
		slices.SortFunc(picture.Items, func(a, b wire.NodePicture) int {
			return cmp.Or(strings.Compare(a.Site, b.Site), len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name))
		})
	}
	for i := range picture.Items {
		node := &picture.Items[i]
		at := slices.IndexFunc(sites, func(s siteDrawing) bool { return s.Site == node.Site })
		if at < 0 {
			site := siteDrawing{SiteTally: wire.SiteTally{Site: node.Site}}
			if known := slices.IndexFunc(picture.Sites, func(s wire.SiteTally) bool { return s.Site == node.Site }); known >= 0 {
				site.SiteTally = picture.Sites[known]
			}
			at, sites = len(sites), append(sites, site)
		}
		sites[at].Rows = append(sites[at].Rows, drawRow(node, picture.Tenant, confined))
	}
	return sites
}

func drawRow(node *wire.NodePicture, tenant string, confined bool) rowDrawing {
	row, inmates := rowDrawing{NodePicture: node}, map[int][]wire.Seated{}
	for _, seated := range node.Seated {
		for _, cell := range seated.Cells {
			inmates[cell] = append(inmates[cell], seated)
		}
	}
	for _, seat := range node.Seats {
		row.Rate += seat.Rate
		chosen := slices.Contains(node.Shard, seat.Index) || slices.ContainsFunc(inmates[seat.Index], func(s wire.Seated) bool { return s.Tenant == tenant })
		if seat.Role == "" && node.Workers > rowSeats && !chosen && (seat.Health.Rank() <= wire.SeatBusy.Rank() || len(row.Drawn) >= 2*rowSeats) {
			row.Folded++
			continue
		}
		drawn := drawSeat(node.Name, seat, !confined)
		if chosen {
			drawn.Class += " chosen"
		}
		if seat.Role != "" {
			drawn.house(inmates[seat.Index])
			row.Cells = append(row.Cells, drawn)
			continue
		}
		if chosen {
			drawn.Details += "\nIn the shard of " + tenant
		}
		row.Drawn = append(row.Drawn, drawn)
	}
	for _, process := range node.Sick {
		row.Troubles = append(row.Troubles, drawSeat(node.Name, process, false))
	}
	return row
}

func drawSeat(node string, seat wire.Seat, withLoad bool) seatDrawing {
	role, health := cmp.Or(seat.Role, "worker"), wire.SeatHealths[seat.Health.Rank()]
	d := seatDrawing{Seat: seat, look: looks[health], ID: fmt.Sprintf("%s-%s-%d", role, node, seat.Index), Class: string(health), Name: role}
	if slices.Contains([]string{"worker", "cell", "ingress"}, role) {
		d.Name = fmt.Sprint(role, " ", seat.Index)
	}
	lines := []string{fmt.Sprintf("%s: %s on %s", d.Label, d.Name, node)}
	if health == wire.SeatUnknown {
		lines = append(lines, "Its node is not reporting")
	} else if withLoad && health != wire.SeatDown {
		lines = append(lines, fmt.Sprintf("CPU %d%% · %s a second", seat.CPU, count(seat.Rate, "request")),
			count(seat.Connections, "connection")+" · "+count(seat.Tenants, "tenant")+" loaded")
		d.Class += fmt.Sprint(" load-", min((seat.CPU+9)/10, 10))
	}
	if !seat.Ended.IsZero() {
		lines = append(lines, fmt.Sprintf("%s at %s", cmp.Or(endings[seat.Cause], "Ended"), seat.Ended.UTC().Format("15:04:05 UTC, 2 Jan")))
	}
	if seat.Restarts > 0 {
		lines = append(lines, count(seat.Restarts, "restart")+", upgrades included")
	}
	d.Details = strings.Join(lines, "\n")
	return d
}

// house names a cell after its tenants. One that confines them does not look like a healthy worker.
func (d *seatDrawing) house(inmates []wire.Seated) {
	for _, inmate := range inmates[:min(len(inmates), homeListed)] {
		d.Details += "\nServes " + inmate.Tenant
		if inmate.State != "" {
			d.Details += ", which is " + string(inmate.State)
		}
	}
	if len(inmates) > homeListed {
		d.Details += fmt.Sprintf("\nand %d more", len(inmates)-homeListed)
	}
	if d.Health.Rank() <= wire.SeatBusy.Rank() && slices.ContainsFunc(inmates, func(s wire.Seated) bool { return s.State != wire.Expanded }) {
		d.Sign, d.Class = confiningSign, d.Class+" confining"
	}
	if len(inmates) == 1 {
		d.Name = inmates[0].Tenant
	} else if len(inmates) > 1 {
		d.Name = count(len(inmates), "tenant")
	}
}

func (s *siteDrawing) addCensus(census *wire.Census) {
	if s.Census = census; len(census.Layers) == 1 {
		return // the site's figures are the row's
	}
	for i := range s.Rows {
		if at := slices.IndexFunc(census.Layers, func(l wire.CensusLayer) bool { return l.Node == s.Rows[i].Name }); at >= 0 {
			s.Rows[i].Sharing = &census.Layers[at]
		}
	}
}

// sharers is one group of a census, with what its tenants share.
type sharers struct {
	wire.CensusGroup
	What string
	// Share is of all tenants, and More counts those that Sample leaves out.
	Share float64
	More  int
}

// Sharers goes from those who share most to those who share nothing.
func (s siteDrawing) Sharers() (all []sharers) {
	c := s.Census
	add := func(group wire.CensusGroup, what string, named int) {
		group.Sample = group.Sample[:min(len(group.Sample), named)]
		all = append(all, sharers{group, what, float64(group.Count) / float64(max(c.Tenants, 1)), max(group.Count-len(group.Sample), 0)})
	}
	if len(c.Layers) == 1 {
		add(c.All, "The whole shard", wire.CensusSample)
	} else {
		add(c.All, fmt.Sprintf("The whole shard, on all %d layers", len(c.Layers)), wire.CensusSample)
		add(c.Some, "The whole shard, on some", 2)
	}
	add(c.Part, "Only part of a shard", 2)
	add(c.None, "Nothing", 2)
	return all
}

// Scale says how large seats are drawn: as large as the page's nodes leave room for.
func (h *home) Scale() string {
	widest := 0
	for i := range h.Picture.Items {
		widest = max(widest, h.Picture.Items[i].Workers)
	}
	switch nodes := h.Picture.Matching; {
	case nodes <= 2 && widest <= 16:
		return "roomy"
	case nodes <= 15 && widest <= 32:
		return "plain"
	}
	return "dense"
}

// Legend has every health, and how many of the fleet's workers have it.
func (h *home) Legend() (legend []legendItem) {
	for _, health := range wire.SeatHealths {
		legend = append(legend, legendItem{looks[health], health, h.Picture.Total.Workers[health]})
	}
	return legend
}

// Confining returns confiningSign.
func (*home) Confining() string { return confiningSign }

type legendItem struct {
	look
	Health wire.SeatHealth
	Count  int
}

// siteLink leads to one site's nodes.
type siteLink struct {
	Label, Path, Tone, State string
	Current                  bool
}

// SiteLinks returns those in plain view and those folded away. Where there are both, the worst come first.
func (h *home) SiteLinks() (links [2][]siteLink) {
	var all []siteLink
	for _, site := range h.Picture.Sites {
		key := cmp.Or(site.Site, wire.NoSite)
		link := siteLink{Label: cmp.Or(site.Site, "No site"), Path: h.Link(h.Query.Tenant, key), Tone: "good", State: "well", Current: key == h.Query.Site}
		if w := site.Workers; site.Dead+w[wire.SeatDown]+w[wire.SeatFrozen] > 0 {
			link.Tone, link.State = "bad", "in trouble"
		} else if site.Unfit+site.Sick+w[wire.SeatSaturated]+w[wire.SeatRestarted] > 0 {
			link.Tone, link.State = "warn", "needs a look"
		}
		all = append(all, link)
	}
	if len(all) <= sitesUnfolded {
		return [2][]siteLink{all}
	}
	order := func(l siteLink) int {
		return slices.Index([]bool{l.Current, l.Tone == "bad", l.Tone == "warn", true}, true)
	}
	slices.SortStableFunc(all, func(a, b siteLink) int { return order(a) - order(b) })
	return [2][]siteLink{all[:sitesUnfolded], all[sitesUnfolded:]}
}
