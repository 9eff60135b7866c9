package follow

import (
	"bytes"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

const (
	// batchSize bounds the files of a batch, and the documents of one Apply.
	batchSize = 500
	// batchBytes ends a batch early, so that large files are not all held at once.
	batchBytes = 4 << 20
	// readersPerBatch is more than the cores, since a file that is not cached is a wait.
	readersPerBatch = 8
	// urgentFiles and urgentBytes bound the urgent lane's queue and each of its files.
	urgentFiles = 64
	urgentBytes = 256 << 10
	// clockTick is how far a file's times may lag behind the clock.
	clockTick = 10 * time.Millisecond
)

// lane is a queue of files. It reads one batch while it applies the one before.
type lane struct {
	queue   []job
	batches []*batch
}

func (l *lane) idle() bool { return len(l.queue) == 0 && len(l.batches) == 0 }

// job is a file to read. A pass of several batches first has a job for the
// templates alone of each file, so that tenants never precede their template.
type job struct {
	file          *file
	path          string
	templatesOnly bool
}

// batch is files that are read together, and then applied.
type batch struct {
	lane *lane
	// The reading goroutine owns these until it sends the batch to loaded.
	jobs     []job
	readings []*reading
	doomed   []*orphan

	admitted bool
	// missed holds the keys that were searched for while the batch was being read.
	missed []key
	puts   []change
}

// reading is a file's content, with what is needed to notice its next change.
type reading struct {
	job
	// content is nil where the file was skipped, or changed while it was read.
	content    *tenant.File
	stamp      stamp
	references pathList
	keys       []key
	// unsure says that a reference may have changed between its read and its stamp.
	unsure bool
	size   int64
	cost   time.Duration
	trouble
}

// enqueue gives files to a lane, in order of path.
func (f *follower) enqueue(files []*file) {
	jobs := make([]job, len(files))
	for i, t := range files {
		jobs[i] = job{file: t, path: t.path()}
	}
	slices.SortFunc(jobs, func(a, b job) int { return strings.Compare(a.path, b.path) })
	jobs = slices.Compact(jobs)
	large := func(j job) bool {
		info := stat(j.path)
		return info != nil && info.Size() > urgentBytes
	}
	if f.inherited && len(f.urgent.queue)+len(jobs) <= urgentFiles && !slices.ContainsFunc(jobs, large) {
		f.urgent.queue = append(f.urgent.queue, jobs...)
		return
	}
	if len(jobs) > batchSize || len(jobs) > 1 && slices.ContainsFunc(jobs, large) {
		for _, j := range jobs {
			j.templatesOnly = true
			f.bulk.queue = append(f.bulk.queue, j)
		}
	}
	f.bulk.queue = append(f.bulk.queue, jobs...)
}

// load starts reading a lane's next batch, unless it is far enough ahead.
func (f *follower) load(ctx context.Context, l *lane) {
	if !f.inherited || len(l.queue) == 0 || len(l.batches) > 1 || len(l.batches) == 1 && !l.batches[0].admitted {
		return
	}
	n := 1
	for n < min(len(l.queue), batchSize) && l.queue[n].templatesOnly == l.queue[0].templatesOnly {
		n++
	}
	b := &batch{lane: l, jobs: l.queue[:n]}
	if l.queue = l.queue[n:]; len(l.queue) == 0 {
		l.queue = nil
	}
	f.startBatch(ctx, b)
}

// startBatch reads a batch in the background. A file is in one batch at a time,
// so that an older reading never overtakes a newer one.
func (f *follower) startBatch(ctx context.Context, b *batch) {
	var jobs []job
	for _, j := range b.jobs {
		switch {
		case !j.file.tracked() || f.dirty.has(j.file.entry):
		case f.busy[j.file]:
			f.reread(j.file, f.rewrite)
		case j.templatesOnly:
			jobs = append(jobs, j)
		default:
			f.busy[j.file] = true
			jobs = append(jobs, j)
		}
	}
	b.jobs = jobs
	b.lane.batches = append(b.lane.batches, b)
	f.readers.Go(func() {
		f.confirmSourced(ctx, b)
		b.read(ctx, f.watcher)
		f.loaded <- b
	})
}

// read turns jobs into readings, and leaves in jobs those that did not fit.
func (b *batch) read(ctx context.Context, w *watcher) {
	var next, size atomic.Int64
	var readers sync.WaitGroup
	readings := make([]*reading, len(b.jobs))
	for range min(readersPerBatch, len(b.jobs)) {
		readers.Go(func() {
			for t := (&tracer{watcher: w}); size.Load() < batchBytes && ctx.Err() == nil; {
				i := int(next.Add(1)) - 1
				if i >= len(b.jobs) {
					return
				}
				if j := b.jobs[i]; !j.templatesOnly || mayHoldTemplate(j.path) {
					readings[i] = read(j, t)
					size.Add(readings[i].size)
				}
			}
		})
	}
	readers.Wait()
	b.jobs = b.jobs[min(int(next.Load()), len(b.jobs)):]
	b.readings = slices.DeleteFunc(readings, func(r *reading) bool { return r == nil })
}

// read sets each watch before it takes the stamp, so that no change escapes both.
func read(j job, t *tracer) *reading {
	r, start := &reading{job: j}, time.Now()
	info, err := os.Lstat(j.path)
	if os.IsNotExist(err) {
		return r
	}
	if err != nil || info.Mode()&os.ModeSymlink != 0 || j.file.root() {
		r.keys = t.trace(j.path)
		info = stat(j.path)
	}
	r.stamp = r.stamp.with(info)
	content := tenant.ReadFile(j.path)
	if r.stamp != stamp(0).with(stat(j.path)) {
		return r
	}
	if r.content = content; info != nil {
		r.size = info.Size()
	}
	references := slices.Compact(slices.Sorted(slices.Values(content.References)))
	for _, path := range references {
		r.keys = append(r.keys, t.trace(path)...)
		info := stat(path)
		r.stamp = r.stamp.with(info)
		r.unsure = r.unsure || since(start, t.relinked) || info != nil && since(start, changed(info))
	}
	slices.Sort(r.keys)
	r.keys = slices.Clone(slices.Compact(r.keys))
	r.references = packPaths(j.path, references)
	r.cost = time.Since(start)
	return r
}

// since reports whether a file's time may lie between start and now.
func since(start, at time.Time) bool { return at.After(start.Add(-clockTick)) && at.Before(time.Now()) }

// mayHoldTemplate looks for a key named template, at a fraction of a parse's
// cost. A template that it misses only makes its tenants wait for a retry.
func mayHoldTemplate(path string) bool {
	info := stat(path)
	if info == nil || !info.Mode().IsRegular() {
		return false
	}
	source, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = source.Close() }()
	text := make([]byte, min(info.Size(), maxSearchBytes))
	n, _ := io.ReadFull(source, text)
	for text, found := text[:n], true; found; {
		_, text, found = bytes.Cut(text, []byte("template"))
		if bytes.HasPrefix(bytes.TrimLeft(text, `"' `), []byte(":")) {
			return true
		}
	}
	return false
}

// maxSearchBytes is how much of a file mayHoldTemplate looks at.
const maxSearchBytes = 64 << 20
