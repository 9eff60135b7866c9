package board

import (
	"sync/atomic"
	"unsafe"
)

// During an upgrade, processes of two releases share one board, so no field ever
// moves or changes its meaning. Each part is followed by room to grow into, which
// costs nothing until it is written. A new field goes at the end of its part, and
// must make sense at zero, as an earlier release leaves it. A part that outgrows
// its room does not compile, and testdata/layout.txt pins every offset.
//
// format changes only for a layout that breaks these rules. A node must then be
// restarted, since no upgrade can cross it.
const format = 0x62686264_00000002

const (
	kib = 1 << 10
	mib = 1 << 20
)

type shared struct {
	header
	_       [4*kib - unsafe.Sizeof(header{})]byte
	Tickets TicketSecrets
	_       [4*kib - unsafe.Sizeof(TicketSecrets{})]byte
	// Services are the processes that are not workers, in the supervisor's order.
	Services [64]Process
	Orders   Orders
	_        [52*kib - unsafe.Sizeof(Orders{})]byte
	Ingress  [Ingresses]Ingress
	_        [mib - Ingresses*unsafe.Sizeof(Ingress{})]byte

	generations [1 << 16]atomic.Uint32

	Probes Probes
	_      [8*mib - unsafe.Sizeof(Probes{})]byte
	Demand Demand
	_      [16*mib - unsafe.Sizeof(Demand{})]byte
	Vitals Vitals
	_      [24*mib - unsafe.Sizeof(Vitals{})]byte

	cells [MaxCells]struct {
		Worker
		_ [cellRoom - unsafe.Sizeof(Worker{})]byte
	}
	Bulletins
	_         [10*mib - unsafe.Sizeof(Bulletins{})]byte
	Quotas    Quotas
	_         [16*mib - unsafe.Sizeof(Quotas{})]byte
	Breakers  Breakers
	_         [2*mib - unsafe.Sizeof(Breakers{})]byte
	Cache     Cache
	_         [12*mib - unsafe.Sizeof(Cache{})]byte
	Purges    Purges
	_         [2*mib - unsafe.Sizeof(Purges{})]byte
	Rates     Rates
	_         [14*mib - unsafe.Sizeof(Rates{})]byte
	Platform  Platform
	_         [mib - unsafe.Sizeof(Platform{})]byte
	Sandboxes Sandboxes
	_         [2*mib - unsafe.Sizeof(Sandboxes{})]byte
	Steering  Steering
	_         [256*kib - unsafe.Sizeof(Steering{})]byte
	Tunnels   Tunnels
	_         [256*kib - unsafe.Sizeof(Tunnels{})]byte
	Overflow  Overflow
	_         [640*kib - unsafe.Sizeof(Overflow{})]byte
	// Parts that are yet to come take their room from here.
	_ [3*mib + 896*kib]byte
}

// The room of a cell's Worker, and of a shared one's at the end of the board.
const (
	cellRoom   = 6*mib + 512*kib
	workerRoom = 10*mib + 64*kib
)

type header struct {
	format  uint64
	workers uint64

	// Filled says that the node store holds what there is to serve.
	Filled atomic.Bool
	// Draining says that the node is about to stop.
	Draining atomic.Bool
	// Hosts counts changes to which tenant has which host.
	Hosts atomic.Uint32

	// Applied counts the changes that agents have committed to the store.
	Applied atomic.Uint64
	// DroppedLogLines counts what the access log could not take.
	DroppedLogLines atomic.Uint64

	// Contained says that the supervisor runs cells and a link. An ingress that it
	// starts from then on has a channel to every seat, and then one to the link.
	Contained atomic.Bool
}

// Worker is what the worker with one index shows of itself. It outlives the
// process, whose successor carries on its counters. A worker that has been
// succeeded may drain for a while: it still counts, but shows nothing else.
type Worker struct {
	Process
	// Beat is the Time at which the worker last showed that it runs.
	Beat atomic.Int64
	// Connections is the number of clients' connections that it holds.
	Connections atomic.Int64
	// Tenants is the number of tenants that it has loaded.
	Tenants atomic.Int64
	Load    Load
	_       [kib - unsafe.Sizeof(Load{})]byte
	Advice  Advice
	_       [3*kib - unsafe.Sizeof(Process{}) - 3*8 - unsafe.Sizeof(Advice{})]byte

	Counters Counters
	_        [44*kib - unsafe.Sizeof(Counters{})]byte
	// Usage is the Usage of the worker's latest examination.
	Usage  Letter
	_      [16*kib - unsafe.Sizeof(Letter{})]byte
	Crumbs Crumbs
	_      [2*mib - unsafe.Sizeof(Crumbs{})]byte
	Errors Errors
}

func size(workers int) int {
	return int(unsafe.Sizeof(shared{})) + workers*workerRoom
}
