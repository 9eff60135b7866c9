package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/node/store"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// source is what the entries of one page or one lookup share.
type source struct {
	// history is the ledger's when control was asked, and log what control called it.
	history   int
	log       string
	documents wire.Documents
	seed      []byte
}

func newSource(feed *wire.Feed, history int) *source {
	return &source{history: history, log: feed.Log, documents: feed.Documents(), seed: feed.Seed}
}

// item is one entry on its way into the store. One goroutine has it at a time.
type item struct {
	wire.Entry
	*source
	// at is the position in the log at which the entry was true.
	at uint64
	// page is where the log must be read from to meet the entry again. It is nil out of turn.
	page *store.Cursor
	// thrifty takes an image of the same release on trust, and thorough tastes even
	// one that is in place. standIn is a previous image, in place of a damaged one.
	thrifty, thorough, standIn bool

	image []byte
	hosts []string
	// staged has been tasted.
	staged *store.Staged
	// present says that image was in place when the tenant's generation was as given.
	present    bool
	generation uint32
	undoes     bool
	// prepared says that an earlier entry had the release prepared.
	prepared bool

	// An item that is missing was brief, and is for a release that the node lacks.
	missing bool
	failure *wire.Failure
	later   <-chan error
	abandon func()
	hold    *hold
}

func (it *item) release() wire.TenantRelease {
	return wire.TenantRelease{Name: it.Name, Release: it.Release}
}

func (it *item) refuse(reason error) {
	it.failure = &wire.Failure{TenantRelease: it.release(), Kind: wire.FailedTasting, Reason: reason.Error()}
}

// untasted reports whether a built item must be tasted.
func (it *item) untasted() bool {
	if it.present {
		return it.thorough && it.Quarantined == ""
	}
	return it.failure == nil && it.image != nil && it.staged == nil
}

func discard(items []*item) {
	for _, it := range items {
		it.staged.Discard()
	}
}

// build finds an item's image: prepared, in place, or by translation.
func (a *agent) build(it *item) {
	if !store.ValidName(it.Name) {
		it.refuse(errors.New("the name cannot be a file's"))
		return
	}
	if it.Deletes() && !it.standIn {
		return
	}
	if failure, refused := a.shield.Refuses(it.release()); refused {
		it.failure = &failure
		return
	}
	done := a.shield.Handling(it.release())
	if err := a.findImage(it); err != nil {
		it.refuse(err)
	}
	done()
}

func (a *agent) findImage(it *item) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("translation crashed: %v", cause)
		}
	}()
	it.generation = a.Board.Generation(it.Name).Load()
	current, served, damage := a.readImage(it.Name)
	// A stray's release was named by another control, so the name proves nothing.
	serving := damage == nil && string(served.Release()) == it.Release && !a.ledger.isStray(it.Name)
	var prepared []byte
	if it.page != nil {
		it.staged, prepared = a.prepared.take(it.release())
		it.prepared = prepared != nil
	}
	it.thrifty = it.thrifty && serving
	switch {
	case it.standIn:
	case it.Brief && prepared != nil:
		it.image = prepared
	case serving && (it.Brief || it.thrifty):
		it.image = current
	case it.Brief:
		it.missing = true
		return nil
	default:
		if it.image, err = it.translate(); err != nil {
			return err
		}
		if damage == nil && !bytes.Equal(it.image, current) {
			it.image = store.MendCertificates(it.image, served, it.Awaiting, time.Now())
		}
	}
	it.present = damage == nil && bytes.Equal(it.image, current)
	if it.present || !bytes.Equal(it.image, prepared) {
		it.staged.Discard()
		it.staged = nil
	}
	if it.present {
		it.hosts = served.Hosts()
		return nil
	}
	img, err := image.Open(it.image)
	if err != nil {
		return err
	}
	it.hosts = img.Hosts()
	if img.ActionsLength() > 0 { // so that workers have sandboxes ready by the time that it is served
		a.Board.Sandboxes.Wanted.Store(true)
	}
	if damage != nil {
		it.undoes = !errors.Is(damage, fs.ErrNotExist)
	} else {
		it.undoes = it.Version < served.Version() // control goes back only from a release that has failed
	}
	return nil
}

func (it *item) translate() ([]byte, error) {
	document, err := it.documents.Of(&it.Entry)
	if err != nil {
		return nil, err
	}
	return translate.Image(document, translate.Inputs{
		Version: it.Version, Release: it.Release, Restricted: it.Restricted, Managed: it.Managed, Withheld: it.Withheld, Life: it.Life,
		Lineage: it.Lineage,
		Seed:    it.seed,
	})
}

// readImage returns a tenant's image if it is sound.
func (a *agent) readImage(name string) ([]byte, *image.Image, error) {
	data, err := a.store.Read(name)
	if err != nil {
		return nil, nil, err
	}
	img, err := image.Open(data)
	if err == nil && string(img.Name()) != name {
		err = errors.New("the image is another tenant's")
	}
	return data, img, err
}

func (a *agent) damaged(name string) bool {
	_, _, err := a.readImage(name)
	return err != nil
}
