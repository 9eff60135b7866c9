package policy

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
)

// A pool is the addresses that an answer is made of, heaviest first.
//
// Resolvers reorder an answer, so weight cannot lie in the order. An answer is instead
// drawn evenly from the first few addresses, and their number by lot, such that a client
// that takes any address of it reaches each in proportion to its weight.
type pool struct {
	addresses []netip.Addr
	lengths   lottery
	stream    int
}

// weights add up the capacity behind each address, by family.
type weights [2]map[netip.Addr]float64

func familyOf(address netip.Addr) int {
	if address.Is4() {
		return 0
	}
	return 1
}

// add shares a node's capacity between its addresses of each family.
func (w *weights) add(addresses []netip.Addr, capacity float64) {
	var count [2]float64
	for _, address := range addresses {
		count[familyOf(address)]++
	}
	for _, address := range addresses {
		w.of(address)[address] += capacity / count[familyOf(address)]
	}
}

func (w *weights) of(address netip.Addr) map[netip.Addr]float64 {
	family := familyOf(address)
	if w[family] == nil {
		w[family] = map[netip.Addr]float64{}
	}
	return w[family]
}

func (w *weights) pools(site int) (pools [2]pool) {
	for family, weight := range w {
		p := &pools[family]
		p.stream = 2*site + family
		p.addresses = slices.SortedFunc(maps.Keys(weight), func(a, b netip.Addr) int {
			return cmp.Or(cmp.Compare(weight[b], weight[a]), a.Compare(b))
		})
		for i, address := range p.addresses {
			step := weight[address]
			if i+1 < len(p.addresses) {
				step -= weight[p.addresses[i+1]]
			}
			if step > 0 {
				p.lengths.add(i+1, step*float64(i+1))
			}
		}
	}
	return pools
}

func (p *pool) empty() bool { return len(p.addresses) == 0 }

func (p *pool) deal(list []netip.Addr, dice *Dice) []netip.Addr {
	if len(p.addresses) < 2 {
		return append(list, p.addresses...)
	}
	length := len(p.addresses)
	if len(p.lengths.items) > 1 {
		length = p.lengths.draw(dice.roll(poolStreams + p.stream))
	}
	from := p.addresses[:length]
	first := dice.turn(p.stream+401*length, length)
	head := from[first:min(first+MaxAddresses, length)]
	return append(append(list, head...), from[:min(MaxAddresses-len(head), first)]...)
}
