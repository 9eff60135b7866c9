package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// A failed change counts against the verdict for failureLasts.
	failureLasts = 15 * time.Minute
	// failingFrom is the share of 5xx, among at least failingAmong requests, that does too.
	failingFrom, failingAmong = 0.05, 100
)

// fleetVerdict is the state of things in one line, and what else is worth knowing.
type fleetVerdict struct {
	Tone, Headline string
	Also           []string
}

// note adds a concern, if there are any of it. The first is the headline.
func (v *fleetVerdict) note(tone string, n int, text string) {
	switch {
	case n == 0:
	case v.Headline == "":
		v.Tone, v.Headline = tone, text
	default:
		v.Also = append(v.Also, text)
	}
}

// some says that n things are in some state.
func (v *fleetVerdict) some(tone string, n int, noun, state string) {
	verb := " are "
	if n == 1 {
		verb = " is "
	}
	v.note(tone, n, count(n, noun)+verb+state)
}

// named is some, but it names a thing that is alone.
func (v *fleetVerdict) named(tone string, names []string, noun, state string) {
	if len(names) == 1 {
		v.note(tone, 1, strings.TrimSuffix(sentence(noun), ".")+" "+names[0]+" is "+state)
	} else {
		v.some(tone, len(names), noun, state)
	}
}

func namesOf[T any](all []T, name func(*T) (string, bool)) (names []string) {
	for i := range all {
		if text, wanted := name(&all[i]); wanted {
			names = append(names, text)
		}
	}
	return names
}

// serving counts the seats that take connections, and all of them.
func serving(seats map[wire.SeatHealth]int) (up, all int) {
	for health, n := range seats {
		if all += n; slices.Contains([]wire.SeatHealth{wire.SeatHealthy, wire.SeatBusy, wire.SeatRestarted, wire.SeatSaturated}, health) {
			up += n
		}
	}
	return up, all
}

// Workers returns how many of the fleet's serve, and how many it has.
func (h *home) Workers() [2]int {
	up, all := serving(h.Picture.Total.Workers)
	return [2]int{up, all}
}

// Reporting counts the nodes that are not dead.
func (h *home) Reporting() int { return h.Picture.Total.Nodes - h.Picture.Total.Dead }

// judge goes from what hurts clients now to what will hurt them later.
func (h *home) judge(now time.Time) (v fleetVerdict) {
	total, status := &h.Picture.Total, h.Status
	nodes := func(tone string, n int, state string, is func(*wire.NodeStatus) bool) {
		if names := namesOf(status.Nodes, func(n *wire.NodeStatus) (string, bool) { return n.Name, is(n) }); len(names) == n {
			v.named(tone, names, "node", state)
		} else {
			v.some(tone, n, "node", state)
		}
	}
	switch total.Nodes {
	case 0:
		v.note("info", 1, "No node has joined yet")
	case total.Dead:
		v.note("bad", 1, "No node is reporting")
	default:
		nodes("bad", total.Dead, "not reporting", func(n *wire.NodeStatus) bool { return n.State == wire.NodeDead })
	}
	v.some("bad", total.Workers[wire.SeatDown], "worker", "down")
	v.some("bad", total.Workers[wire.SeatFrozen], "worker", "frozen")
	if t := h.Traffic; t != nil && t.Requests >= failingAmong && t.Failing >= failingFrom {
		v.note("bad", 1, percent(t.Failing)+" of requests are failing")
	}
	v.some("warn", total.Workers[wire.SeatSaturated], "worker", "saturated")
	h.judgeContainment(&v)
	if n := total.Workers[wire.SeatRestarted]; n > 0 {
		v.note("warn", n, count(n, "worker")+" restarted in the last minute")
	}
	if total.Sick == 1 {
		v.note("warn", 1, "A node's process is in trouble")
	} else {
		v.note("warn", total.Sick, fmt.Sprintf("%d of the nodes' processes are in trouble", total.Sick))
	}
	nodes("warn", total.Unfit, "unfit for rollouts", func(n *wire.NodeStatus) bool { return n.State == wire.NodeUnfit })
	judgeUpkeep(&v, status, now)

	switch up, all := serving(total.Workers); {
	case v.Headline != "":
	case all == 0:
		v.note("good", 1, "Every node is reporting")
	case up < all:
		v.note("good", 1, fmt.Sprintf("%s of %s are serving, and the rest are starting or draining", humanize.Comma(int64(up)), count(all, "worker")))
	case all == 1:
		v.note("good", 1, "The worker is healthy")
	default:
		v.note("good", 1, "All "+count(all, "worker")+" are healthy")
	}
	nodes("", total.Drained, "drained", func(n *wire.NodeStatus) bool { return n.Drained })
	v.some("", status.Rolling, "change", "rolling out")
	return v
}

func (h *home) judgeContainment(v *fleetVerdict) {
	quarantined := namesOf(h.Picture.Apart, func(t *wire.TenantApart) (string, bool) { return t.Tenant, t.State == wire.Quarantined })
	for _, held := range h.Status.Held {
		quarantined = append(quarantined, held.Tenant)
	}
	investigating, others := 0, 0
	for _, incident := range h.OpenIncidents() {
		if incident.State == wire.Investigating {
			investigating++
		} else if incident.Kind != wire.HeavyLoad && !slices.Contains(quarantined, incident.Tenant) {
			others++
		}
	}
	if investigating == len(h.OpenIncidents()) && investigating < h.Status.OpenIncidents {
		v.note("warn", investigating, "At least "+count(investigating, "incident")+" under investigation")
	} else {
		v.some("warn", investigating, "incident", "under investigation")
	}
	slices.Sort(quarantined)
	if quarantined = slices.Compact(quarantined); h.Picture.MoreApart > 0 && len(quarantined) > len(h.Status.Held) {
		v.note("warn", 1, "At least "+count(len(quarantined), "tenant")+" in quarantine")
	} else {
		v.named("warn", quarantined, "tenant", "quarantined")
	}
	v.some("warn", others, "incident", "contained")
}

func judgeUpkeep(v *fleetVerdict, status *wire.Status, now time.Time) {
	failed := 0
	for _, r := range status.Failed {
		if now.Sub(r.Created) < failureLasts {
			failed++
		}
	}
	v.note("warn", failed, count(failed, "recent change")+" failed")
	if certificates := status.Certificates; certificates != nil {
		v.some("warn", certificates.InTrouble, "certificate", "in trouble")
	}
	v.some("warn", status.FilesWithProblems, "tenant file", "not applied in full")
	v.named("warn", namesOf(status.DNSServers, func(s *wire.DNSServer) (string, bool) { return s.Name, !s.Live }), "DNS server", "out of touch")
	if hook := status.Webhook; hook != nil {
		v.note("warn", hook.Failures, "The webhook is failing")
	}
}

// judgeOwn is the verdict on one tenant's seats. Cells serve in place of its shard.
func judgeOwn(picture *wire.Picture) (v fleetVerdict) {
	if picture.Stopped {
		v.note("bad", 1, picture.Tenant+" answers 503 until its next change")
	}
	for _, apart := range picture.Apart {
		v.note("warn", 1, fmt.Sprintf("%s is served in cells on %s, in place of its shard", picture.Tenant, count(apart.Nodes, "node")))
	}
	switch up, all := serving(picture.Total.Workers); {
	case all == 0:
		v.note("info", 1, "No node has told where "+picture.Tenant+" is served")
	case up == 0:
		v.note("bad", 1, "No worker of "+picture.Tenant+" is known to be serving")
	case up < all:
		v.note("warn", 1, fmt.Sprintf("%s has %d of its %s serving", picture.Tenant, up, count(all, "worker")))
	default:
		v.note("good", 1, "Every worker of "+picture.Tenant+" is serving")
	}
	return v
}
