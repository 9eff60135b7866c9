package backlog

import "github.com/bulkhead/bulkhead/internal/wire"

const (
	// requestOverhead stands for all of a record but its texts.
	requestOverhead = 512
	// maxRequestText bounds each of those.
	maxRequestText = 1024
)

// requestLimits let about 600 requests a second through each of a watch's lanes, and 2,400 at once.
var requestLimits = Limits{PerSecond: 384 << 10, Burst: 1536 << 10}

// Requests holds the requests that tails have selected, by the ID of their watch.
type Requests struct {
	*queue[string, wire.RequestRecord]
}

// NewRequests returns a backlog that holds up to room bytes in all.
func NewRequests(room int) *Requests {
	return &Requests{newQueue[string](room, [2]Limits{requestLimits, requestLimits}, weighRequest)}
}

func weighRequest(r *wire.RequestRecord) (size, count int) {
	for _, text := range r.Texts() {
		size += min(len(*text), maxRequestText)
	}
	return size + requestOverhead, 1
}

// ClipRequest replaces a record's texts with copies that are within their limit.
func ClipRequest(r *wire.RequestRecord) {
	for _, text := range r.Texts() {
		*text = Clip(*text, maxRequestText)
	}
	r.Protocol = Clip(r.Protocol, len("HTTP/1.1"))
}

func kindOf(r *wire.RequestRecord) Kind {
	if r.Status >= 500 {
		return Failure
	}
	return Console
}

// Allow charges a request to a watch's rate, or else counts it as dropped. The record need not be whole yet.
func (b *Requests) Allow(watch string, r *wire.RequestRecord) bool {
	size, _ := weighRequest(r)
	return b.queue.Allow(watch, kindOf(r), 1, size)
}

// Put adds a request that Allow has passed.
func (b *Requests) Put(watch string, r *wire.RequestRecord) {
	b.queue.Put(watch, kindOf(r), []wire.RequestRecord{*r})
}

// Add takes in as much of a log as its watch's rates allow.
func (b *Requests) Add(log wire.WatchLog) {
	b.add(log.Watch, [2]lot[wire.RequestRecord]{lot[wire.RequestRecord](log.Served), lot[wire.RequestRecord](log.Failed)})
}

// Lose counts as dropped what was taken and could not be passed on.
func (b *Requests) Lose(logs []wire.WatchLog) {
	for _, log := range logs {
		b.Add(wire.WatchLog{Watch: log.Watch, Served: wire.RequestLane{
			Dropped: len(log.Served.Lines) + log.Served.Dropped + len(log.Failed.Lines) + log.Failed.Dropped,
		}})
	}
}

// Take removes a portion from each watch in turn, until it has size bytes or all there is.
func (b *Requests) Take(size int) (logs []wire.WatchLog) {
	b.take(size, func(watch string, lots [2]lot[wire.RequestRecord]) {
		logs = append(logs, wire.WatchLog{Watch: watch, Served: wire.RequestLane(lots[Console]), Failed: wire.RequestLane(lots[Failure])})
	})
	return logs
}
