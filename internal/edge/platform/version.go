package platform

import (
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bulkhead/bulkhead/internal/board"
	"github.com/bulkhead/bulkhead/internal/edge/waf/managed"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/match/addrset"
	"github.com/bulkhead/bulkhead/internal/match/bots"
	"github.com/bulkhead/bulkhead/internal/match/geo"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// The kinds, by their places in wire.DataKinds.
const (
	GeoIP = iota
	Reputation
	Bots
	Rules
	kinds
)

// Index returns the place of a kind.
func Index(kind wire.DataKind) int { return slices.Index(wire.DataKinds[:], kind) }

// version is one file in one process. It is opened when it is first used.
type version struct {
	view *View
	kind int
	file File
	path string
	// mends is the board's count when it was made.
	mends uint64

	once sync.Once
	// opened is set once the rest may be read, and broken once it may not.
	opened, broken atomic.Bool
	mapping        *mapping
	geography      match.Geography
	addresses      match.AddressList
	bots           *bots.List
	library        *managed.Library
}

// use opens the version if need be, calls look, and reports whether its findings count.
func (v *version) use(look func(*version)) bool {
	if v.once.Do(v.open); v.broken.Load() {
		return false
	}
	if !v.mapping.read(func() { look(v) }) {
		v.fail(&v.slot().Unreadable, ErrDamaged)
		return false
	}
	return true
}

// compiled reports whether it is rules that no longer depend on their file.
func (v *version) compiled() bool { return v.kind == Rules && v.opened.Load() }

func (v *version) slot() *board.DataKind { return &v.view.board.Kinds[v.kind] }

func (v *version) open() {
	if v.broken.Load() {
		return
	}
	if File(v.slot().Current.Load()) == v.file && v.slot().Trial.Load() != 0 {
		defer v.slot().Opening()()
	}
	if err := v.load(); err != nil {
		v.fail(&v.slot().Unreadable, err)
		return
	}
	if v.library != nil {
		if _, err := v.library.Get(); err != nil {
			v.fail(&v.slot().Unusable, err)
			return
		}
	}
	v.opened.Store(true)
	v.view.show()
}

func (v *version) load() error {
	if v.file == 0 {
		switch v.kind {
		case GeoIP:
			v.geography = v.view.geography
		case Bots:
			v.bots = bots.Builtin()
		case Rules:
			v.library = managed.Builtin()
		}
		return nil
	}
	sound := &v.slot().Sound
	if File(v.slot().Current.Load()) != v.file {
		sound = new(atomic.Uint64)
	}
	file, err := v.file.Check(v.path, sound)
	if err != nil {
		return err
	}
	defer file.Close()
	if v.kind == Rules {
		source, err := io.ReadAll(file)
		v.library = managed.NewLibrary(source)
		return err
	}
	if v.mapping, err = newMapping(file, int(v.file.Size())); err != nil {
		return err
	}
	for most := &v.view.board.Mapped; most.Load() < mapped.Load(); {
		most.Store(mapped.Load())
	}
	if !v.mapping.read(func() { err = v.interpret(v.mapping.bytes) }) {
		return ErrDamaged
	}
	return err
}

func (v *version) interpret(data []byte) (err error) {
	switch v.kind {
	case GeoIP:
		v.geography, err = geo.Open(data)
	case Reputation:
		v.addresses, err = addrset.Open(data)
	case Bots:
		v.bots, err = bots.Open(data)
	}
	return err
}

// fail tells the agent, which has the version opened again once there is hope.
func (v *version) fail(where *atomic.Uint64, err error) {
	if v.broken.Swap(true) {
		return
	}
	if v.view.self != nil {
		slog.Error("platform data cannot be used", "kind", wire.DataKinds[v.kind], "path", v.path, "error", err)
	}
	if File(v.slot().Current.Load()) == v.file {
		where.Store(uint64(v.file))
	}
}
