package policy

import (
	"net/netip"
	"sync/atomic"
)

// Dice are one goroutine's source of chance. The zero value is ready.
//
// Each kind of decision has a stream that steps by the golden ratio, so that any run of
// rolls is spread evenly: of fifty clients, a share of 40% is 20 give or take one.
type Dice struct {
	offset  uint64
	streams [2048]uint32
	turns   [1024]uint32
}

const (
	standbyStream = 0 // and 1, by family
	siteStreams   = 2
	poolStreams   = 1024
)

// seed keeps the dice of different goroutines and servers out of step.
func (d *Dice) seed(client netip.Addr) {
	if d.offset == 0 {
		bits := bitsOf(client)
		d.offset = mix(bits.high^bits.low) | 1
	}
}

// roll returns a number from 0 up to 1.
func (d *Dice) roll(stream int) float64 {
	at := &d.streams[uint(stream)%uint(len(d.streams))]
	*at += 0x9e3779b9
	return float64(*at+uint32(d.offset>>32)*uint32(2*stream+1)) / (1 << 32)
}

// turn returns each number below n in turn.
func (d *Dice) turn(stream, n int) int {
	at := &d.turns[uint(stream)%uint(len(d.turns))]
	*at++
	return int((*at + uint32(d.offset>>48)) % uint32(n))
}

// mix is SplitMix64's output function.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// A lottery draws numbers by their weights.
type lottery struct {
	items []int
	sums  []float64
}

func (l *lottery) add(item int, weight float64) {
	if len(l.sums) > 0 {
		weight += l.sums[len(l.sums)-1]
	}
	l.items, l.sums = append(l.items, item), append(l.sums, weight)
}

func (l *lottery) empty() bool { return len(l.items) == 0 }

func (l *lottery) draw(roll float64) int {
	low, high := 0, len(l.sums)-1
	for want := roll * l.sums[high]; low < high; {
		if middle := (low + high) / 2; l.sums[middle] > want {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return l.items[low]
}

// A flag is how answers tell the next step that a kind of question has come.
type flag struct{ up atomic.Bool }

func (f *flag) raise() {
	if !f.up.Load() { // spares other cores' caches
		f.up.Store(true)
	}
}

func (f *flag) lower() (was bool) { return f.up.Swap(false) }
