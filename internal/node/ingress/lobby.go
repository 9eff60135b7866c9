package ingress

import (
	"container/heap"
	"container/list"
	"net/netip"
)

// maxVisitors bounds the connections in one ingress that have named no tenant, or
// have been refused. They also get no more than half of its descriptors.
const maxVisitors = 8192

// lobby holds the visitors that are waited for, and knows which is first to make way:
// the oldest of the source that has most. Each change costs O(log n).
type lobby struct {
	waiting map[int]*visitor // by descriptor
	byAge   list.List        // of *visitor, oldest first
	sources map[netip.AddrPort]*source
	ranking ranking
	entered uint64
}

// source is the visitors of one client.
type source struct {
	key      netip.AddrPort
	visitors list.List // of *visitor, oldest first
	rank     int
}

// membership is a visitor's place in the lobby, and zero outside it.
type membership struct {
	number          uint64
	source          *source
	byAge, bySource *list.Element
}

// sourceOf returns the key of a client's source: its address, or its /64 in IPv6.
// A proxy stands for many clients, so each of its connections is a source by itself.
func sourceOf(client netip.AddrPort, isProxy bool) netip.AddrPort {
	if isProxy {
		return client
	}
	address := client.Addr()
	if address.Is6() {
		address = netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return netip.AddrPortFrom(address, 0)
}

func newLobby() lobby {
	return lobby{waiting: map[int]*visitor{}, sources: map[netip.AddrPort]*source{}}
}

func (l *lobby) enter(v *visitor, key netip.AddrPort) {
	l.entered++
	l.waiting[v.fd], v.number, v.byAge = v, l.entered, l.byAge.PushBack(v)
	l.joinSource(v, key)
}

func (l *lobby) leave(v *visitor) {
	l.leaveSource(v)
	l.byAge.Remove(v.byAge)
	delete(l.waiting, v.fd)
	v.membership = membership{}
}

func (l *lobby) joinSource(v *visitor, key netip.AddrPort) {
	if v.source = l.sources[key]; v.source != nil {
		v.bySource = v.source.visitors.PushBack(v)
		heap.Fix(&l.ranking, v.source.rank)
		return
	}
	v.source = &source{key: key}
	l.sources[key], v.bySource = v.source, v.source.visitors.PushBack(v)
	heap.Push(&l.ranking, v.source)
}

func (l *lobby) leaveSource(v *visitor) {
	s := v.source
	if s.visitors.Len() == 1 {
		heap.Remove(&l.ranking, s.rank)
		delete(l.sources, s.key)
		return
	}
	s.visitors.Remove(v.bySource)
	heap.Fix(&l.ranking, s.rank)
}

// firstToGo returns nil where the lobby is empty.
func (l *lobby) firstToGo() *visitor {
	if len(l.ranking) == 0 {
		return nil
	}
	return l.ranking[0].oldest()
}

func (s *source) oldest() *visitor { return s.visitors.Front().Value.(*visitor) }

// ranking is a heap of sources: by the number of their visitors, and then by their age.
type ranking []*source

func (r *ranking) Len() int { return len(*r) }

func (r *ranking) Less(i, j int) bool {
	a, b := (*r)[i], (*r)[j]
	if a.visitors.Len() != b.visitors.Len() {
		return a.visitors.Len() > b.visitors.Len()
	}
	return a.oldest().number < b.oldest().number
}

func (r *ranking) Swap(i, j int) {
	s := *r
	s[i], s[j] = s[j], s[i]
	s[i].rank, s[j].rank = i, j
}

func (r *ranking) Push(item any) {
	s := item.(*source)
	s.rank, *r = len(*r), append(*r, s)
}

func (r *ranking) Pop() any {
	last := len(*r) - 1
	s := (*r)[last]
	(*r)[last], *r = nil, (*r)[:last]
	return s
}
