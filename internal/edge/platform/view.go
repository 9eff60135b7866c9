package platform

import (
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/match/geo"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// View is one process's hold on a node's data. It is safe for concurrent use.
type View struct {
	folder Folder
	board  *board.Platform
	// self is nil in a process that is no worker.
	self *board.Worker
	seat int
	// geography stands in where the platform has no GeoIP database. It may be nil.
	geography match.Geography

	latest atomic.Pointer[snapshot]
	// mu is held to replace latest. It guards next, the rules that are being compiled to succeed those in use.
	mu   sync.Mutex
	next *version
}

// snapshot is the versions of one moment. It never changes.
type snapshot struct {
	epoch uint64
	kinds [kinds]pair
}

type pair struct {
	now, before *version
	// trial names now's probation, or is zero.
	trial uint64
}

// Options say what a View is of.
type Options struct {
	// Folder is empty where there is no node, and GeoIP where --geoip names no file.
	Folder Folder
	GeoIP  string
	// Board is nil in a process that is no worker. Such a view follows the folder, at each Look.
	Board *board.Board
	Seat  int
}

// NewView returns a view, and reads nothing.
func NewView(o Options) *View {
	v := &View{folder: o.Folder, seat: o.Seat}
	if o.GeoIP != "" {
		v.geography = geo.New(o.GeoIP)
	}
	if o.Board == nil {
		v.board = new(board.Platform)
	} else {
		v.board, v.self = &o.Board.Platform, o.Board.Seats[o.Seat]
		v.board.Rules[v.seat].Store(0)
	}
	return v
}

// Look takes in changes now, rather than at the next request: new rules take a while to
// compile, and replaced versions hold memory. It does nothing until the view has been used.
func (v *View) Look() {
	if v.latest.Load() == nil {
		return
	}
	if v.self == nil {
		v.board.Epoch.Add(1)
	}
	if p := v.current().kinds[Rules]; p.now.file != 0 && p.now.compiled() && (p.trial == 0 || p.before.file != 0) && managed.Builtin().Ready() != nil {
		managed.Builtin().Drop()
	}
	v.show()
}

func (v *View) current() *snapshot {
	if s := v.latest.Load(); s != nil && s.epoch == v.board.Epoch.Load() {
		return s
	}
	return v.renew()
}

func (v *View) renew() *snapshot {
	v.mu.Lock()
	defer v.mu.Unlock()
	s, old := &snapshot{epoch: v.board.Epoch.Load()}, v.latest.Load()
	if old == nil {
		old = new(snapshot)
	}
	var records Records
	if v.folder != "" && (s.epoch == 0 || v.self == nil) {
		records = v.folder.Records()
	}
	for kind, had := range old.kinds {
		slot, p := &v.board.Kinds[kind], &s.kinds[kind]
		now, before := File(slot.Current.Load()), File(slot.Previous.Load())
		if r := records[wire.DataKinds[kind]]; r != nil {
			now, before = r.Serving.File, r.Previous.File
		}
		p.now, p.before, p.trial = v.version(kind, now, had.now, had.before, v.next), v.version(kind, before), slot.Trial.Load()
		if slot.Damaged.Load() && !p.now.compiled() {
			p.now = v.version(kind, now)
			p.now.broken.Store(true)
		}
		// Otherwise the previous version is let go, and opened again only if it is needed.
		if p.trial != 0 || p.now.broken.Load() {
			p.before = v.version(kind, before, had.now, had.before)
		}
		if kind == Rules && v.self != nil {
			v.succeed(p, had.now)
		}
		if p.trial != 0 && p.now.opened.Load() { // a version that has been returned to is on probation anew
			slot.Opening()()
		}
	}
	v.latest.Store(s)
	v.show()
	return s
}

// version returns one of had if it is of the file and still sound, and otherwise a new one.
func (v *View) version(kind int, file File, had ...*version) *version {
	mends := v.board.Kinds[kind].Mends.Load()
	for _, old := range had {
		if old != nil && old.kind == kind && old.file == file && !old.broken.Load() && (old.mends == mends || old.compiled()) {
			return old
		}
	}
	return &version{view: v, kind: kind, file: file, mends: mends, path: v.folder.Path(wire.DataKinds[kind], file)}
}

// succeed keeps the rules that are in use until their successor is compiled. Rules that
// have been undone are not the previous ones, and so stop at once.
func (v *View) succeed(p *pair, used *version) {
	next := p.now
	if used == nil || !used.opened.Load() || used.file != p.before.file || next.opened.Load() || next.broken.Load() {
		v.next = nil
		return
	}
	if *p = (pair{now: used, before: p.before}); v.next == next {
		return
	}
	v.next = next
	go func() {
		if next.use(func(*version) {}) {
			v.renew()
		}
	}()
}

// show tells the agent which rules the worker is using.
func (v *View) show() {
	s := v.latest.Load()
	if s == nil || v.self == nil || v.self.Succeeded() {
		return
	}
	var shown uint64
	if rules := s.kinds[Rules].now; rules.opened.Load() {
		shown = uint64(rules.file) + 1
	}
	v.board.Rules[v.seat].Store(shown)
}
