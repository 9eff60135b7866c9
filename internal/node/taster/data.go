package taster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/platform"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// dataOrder asks for the file of platform data at Source to be prepared as Target, and tasted.
type dataOrder struct {
	Kind           wire.DataKind
	Source, Target string
}

// dataPatience is that for a file of platform data. Compiling it is one step.
func dataPatience(size int64) patience {
	return patience{tick: 50 * time.Millisecond, asleep: 5 * time.Second, cpu: 10*time.Second + time.Duration(size)*cpuPerMiB>>20, memory: 2*baseMemory + 16*size}
}

// TasteData prepares the file of platform data at source as target, and tastes that in a
// process that does nothing else. A refusal is a verdict against the file, and an error is none.
func TasteData(ctx context.Context, kind wire.DataKind, source, target string) (refusal string, err error) {
	info, err := os.Stat(source)
	if err != nil {
		return "", err
	}
	return (&dataOrder{kind, source, target}).place(ctx, dataPatience(info.Size()))
}

// place is the agent's side.
func (o *dataOrder) place(ctx context.Context, limits patience) (refusal string, err error) {
	p, err := start(ctx)
	if err != nil {
		return "", err
	}
	defer p.stop()
	var r reply
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		if err = p.orders.Encode(order{Data: o}); err == nil {
			err = p.replies.Decode(&r)
		}
	}()
	upset := p.watch(ctx, answered, limits)
	p.kill()
	if <-answered; upset == nil && err != nil {
		upset = p.postMortem()
	}
	switch {
	case upset != nil && upset.outside:
		return "", unavailable(fmt.Errorf("it %s", upset))
	case upset != nil:
		return stopped("it " + upset.String()).Error(), nil
	case r.Errno != 0:
		return "", r.Errno
	case r.Reason != "":
		return stopped(r.Reason).Error(), nil
	}
	return "", nil
}

// taste is the taster's side.
func (o *dataOrder) taste(shown *progress) (r reply) {
	debug.SetGCPercent(100)
	err := o.prepare(shown)
	if shown.step(waiting); err != nil && !errors.As(err, &r.Errno) {
		r.Reason = fmt.Sprintf("%.*s", maxReason, err)
	}
	return r
}

// prepare fails with a unix.Errno for what is the node's fault, such as a full disk.
func (o *dataOrder) prepare(shown *progress) error {
	shown.step(loading)
	source, err := os.ReadFile(o.Source)
	if err != nil {
		return err
	}
	prepared, err := platform.Prepare(o.Kind, source)
	if err != nil {
		return err
	}
	shown.step(loading)
	file, err := platform.Identify(bytes.NewReader(prepared.Bytes))
	if err = errors.Join(err, os.WriteFile(o.Target, prepared.Bytes, 0o600)); err != nil {
		return err
	}
	return platform.Exercise(o.Kind, o.Target, file, func() { shown.step(serving) })
}
