package board

import (
	"net/netip"
	"unsafe"
)

// What a crumb keeps of a request. A text of this length may have been cut short.
const (
	MaxCrumbMethod = 21
	MaxCrumbPath   = 128
)

const (
	// detailed is how many of the first slots have a detail.
	detailed = 1 << 12
	// keptEnded is how many slots stay as they are after their work has ended.
	keptEnded = 64
)

// detail is the rest of a Crumb. It is written with plain stores, so it is sure to be
// whole only once its process has stopped.
type detail struct {
	// start is that of the work which it describes. An earlier release writes no detail.
	start, end Time
	client     [16]byte
	// phase is the one in which the work ended.
	phase                    uint8
	methodLength, pathLength uint8
	method                   [MaxCrumbMethod]byte
	path                     [MaxCrumbPath]byte
}

// detail returns nil for a crumb that has none.
func (c *Crumbs) detail(crumb *Crumb) *detail {
	if i := (uintptr(unsafe.Pointer(crumb)) - uintptr(unsafe.Pointer(&c.slots))) / unsafe.Sizeof(Crumb{}); i < detailed {
		return &c.details[i]
	}
	return nil
}

func (d *detail) reset(start Time) {
	d.end, d.client, d.methodLength, d.pathLength, d.start = 0, [16]byte{}, 0, 0, start
}

// Describe adds to a crumb, which may be nil, who asked and for what. Any may be zero.
func (t *Trail) Describe(crumb *Crumb, client netip.Addr, method, path []byte) {
	if d := t.crumbs.detail(crumb); d != nil {
		d.client = client.As16()
		d.methodLength, d.pathLength = uint8(copy(d.method[:], method)), uint8(copy(d.path[:], path))
	}
}

func (d *detail) addTo(work *Work) {
	if d.client != [16]byte{} {
		work.Client = netip.AddrFrom16(d.client).Unmap()
	}
	work.Method, work.Path = string(d.method[:min(d.methodLength, MaxCrumbMethod)]), string(d.path[:min(d.pathLength, MaxCrumbPath)])
	if work.Phase == 0 {
		work.Phase, work.End = Phase(d.phase), d.end
	}
}
