package follow

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// hopefulRest and idleRest are the least pauses between attempts at refused
	// documents, as multiples of the time that their files take to read: after a
	// change that may help them, and in case one was made through the API.
	hopefulRest = 4
	idleRest    = 50
	// loggedChanges is the most changes of one Apply that are logged one by one.
	loggedChanges = 20
)

// trouble is what was wrong with a file when it was last read.
type trouble struct {
	lines []string
	// unsound says that the file does not tell which documents it is meant to hold.
	unsound bool
	// waiting says that a document was refused for a cause outside the file.
	waiting  bool
	readTime time.Duration
}

func (t *trouble) fail(err error) { t.lines = append(t.lines, err.Error()) }

// applyNext submits a part of a lane's oldest batch, and reports whether it had one.
func (f *follower) applyNext(ctx context.Context, l *lane) bool {
	if len(l.batches) == 0 || !l.batches[0].admitted {
		return false
	}
	b := l.batches[0]
	var (
		request wire.ApplyRequest
		puts    []change
	)
	doomed := slices.DeleteFunc(takeFirst(&b.doomed), func(o *orphan) bool { return !f.stillOrphan(o) })
	for _, o := range doomed {
		request.Delete = append(request.Delete, o.name.ref())
	}
	// With the last deletes go the first puts: a renamed tenant keeps its hosts.
	if len(b.doomed) == 0 {
		puts = slices.DeleteFunc(takeFirst(&b.puts), func(c change) bool { return !c.from.file.tracked() })
	}
	for _, c := range puts {
		request.Put = append(request.Put, wire.Put{Document: c.Document, Source: c.from.path})
	}
	if results := f.submit(ctx, request); results != nil {
		for i, c := range puts {
			c.refused(results[i].Problems)
		}
		for i, o := range doomed {
			f.buried(o, results[len(puts)+i])
		}
	}
	clear(puts)
	if len(b.doomed)+len(b.puts) == 0 && ctx.Err() == nil {
		l.batches = slices.Delete(l.batches, 0, 1)
		for _, r := range b.readings {
			f.conclude(r)
		}
	}
	return true
}

func takeFirst[T any](queue *[]T) []T {
	n := min(len(*queue), batchSize)
	first := (*queue)[:n]
	*queue = (*queue)[n:]
	return first
}

// submit returns a result for each change, or nil if there are none or ctx ended.
func (f *follower) submit(ctx context.Context, request wire.ApplyRequest) []wire.Result {
	var response wire.ApplyResponse
	if len(request.Put)+len(request.Delete) == 0 || !f.persist(ctx, func() (err error) {
		response, err = f.Control.Apply(ctx, request)
		return err
	}) {
		return nil
	}
	var made []wire.Result
	for _, result := range response.Results {
		if result.Outcome != wire.Unchanged && result.Outcome != wire.Refused {
			made = append(made, result)
			// A new tenant frees no host and brings no template.
			f.hopeful = f.hopeful || result.Outcome != wire.Created || result.Kind == wire.KindTemplate
		}
	}
	f.logChanges(made)
	return response.Results
}

func (f *follower) logChanges(made []wire.Result) {
	switch {
	case !f.began.IsZero():
		if time.Since(f.progressAt) >= f.rescan && time.Since(f.began) >= f.rescan {
			f.progressAt = time.Now()
			f.Logger.Info("importing tenant files", "documents", len(f.holders), "files_left", len(f.bulk.queue))
		}
	case len(made) > loggedChanges:
		f.Logger.Info("applied tenant files", "changes", len(made))
	default:
		for _, result := range made {
			f.Logger.Info(string(result.Kind)+" "+string(result.Outcome), "name", result.Name, "version", result.Version)
		}
	}
}

// refused records control's objections to a document, if there are any.
func (c change) refused(problems []tenant.Problem) {
	for _, problem := range problems {
		c.from.fail(c.Locate(problem))
	}
	if len(problems) > 0 && !c.from.waiting {
		c.from.waiting = c.Document.From != "" || len(translate.Check(&c.Document)) == 0
	}
}

// conclude ends a file's turn, and prints the problems that are new.
func (f *follower) conclude(r *reading) {
	if r.templatesOnly {
		return
	}
	delete(f.busy, r.file)
	if r.content == nil || !r.file.tracked() {
		return
	}
	printed := map[string]bool{}
	if before := f.troubles[r.file]; before != nil {
		for _, line := range before.lines {
			printed[line] = true
		}
	}
	for _, line := range r.lines {
		if !printed[line] {
			f.print(line)
		}
	}
	if len(r.lines) == 0 && !r.unsound {
		f.clearTrouble(r.file)
		return
	}
	kept := r.trouble
	kept.readTime = r.cost
	f.troubles[r.file], f.recount = &kept, true
	f.waiting = f.waiting || kept.waiting
}

func (f *follower) print(line string) {
	_, _ = fmt.Fprintln(f.Problems, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, line))
}

// retryRefused queues the files whose documents control may now accept, and
// reports whether that was due.
func (f *follower) retryRefused() bool {
	if !f.waiting {
		f.hopeful, f.retried, f.retryCost = false, time.Now(), 0
		return false
	}
	rest := max(f.retry, idleRest*f.retryCost)
	if f.hopeful {
		rest = hopefulRest * f.retryCost
	}
	if !f.reached(f.retried.Add(rest)) {
		return false
	}
	files := f.waitingFiles()
	f.waiting, f.hopeful, f.retried, f.retryCost = len(files) > 0, false, time.Now(), 0
	for _, t := range files {
		f.retryCost += f.troubles[t].readTime
	}
	f.enqueue(files)
	return true
}

func (f *follower) waitingFiles() (files []*file) {
	for t, trouble := range f.troubles {
		if trouble.waiting {
			files = append(files, t)
		}
	}
	slices.SortFunc(files, func(a, b *file) int { return strings.Compare(a.path(), b.path()) })
	return files
}
