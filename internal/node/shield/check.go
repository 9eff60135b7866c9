package shield

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/bulkhead/bulkhead/internal/edge/egress"
	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/origin"
	"github.com/bulkhead/bulkhead/internal/edge/sock"
	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

const (
	// An earlier release's origins get checkTries requests, each of checkTimeout at most.
	checkTries   = 2
	checkTimeout = 2 * time.Second
	// checksAtOnce bounds the checks under way.
	checksAtOnce = 32
)

// checker finds whether going back to an earlier release would help.
type checker struct {
	network *origin.Network
	turns   chan struct{}
	// finished is called when a check has its result.
	finished func()
}

// check is the asking of one release's origins.
type check struct {
	done    chan struct{}
	answers bool
	took    time.Duration
}

// result says whether they answer, with anything but a server error, and how fast.
func (c *check) result() (answers bool, took time.Duration, done bool) {
	select {
	case <-c.done:
		return c.answers, c.took, true
	default:
		return false, 0, false
	}
}

// begin checks the route that has this name in each image, which may be nil, until one
// answers. With no such route it checks the one for any path, or else the first.
func (k *checker) begin(name string, images ...*image.Image) *check {
	c := &check{done: make(chan struct{})}
	go func() {
		k.turns <- struct{}{}
		for _, img := range images {
			if route := findRoute(img, name); route != nil && !c.answers {
				c.answers, c.took = k.ask(img, route)
			}
		}
		<-k.turns
		close(c.done)
		k.finished()
	}()
	return c
}

func findRoute(img *image.Image, name string) *fb.Route {
	if img == nil || img.RoutesLength() == 0 {
		return nil
	}
	route := new(fb.Route)
	for i := range img.RoutesLength() {
		if img.Routes(route, i); string(route.Name()) == name {
			return route
		}
	}
	index := 0
	var pattern fb.Pattern
	for i := range img.PatternsLength() {
		if img.Patterns(&pattern, i); pattern.Wildcard() && string(pattern.Path()) == "/" {
			index = int(pattern.Route())
		}
	}
	img.Routes(route, index)
	return route
}

func (k *checker) ask(img *image.Image, route *fb.Route) (answers bool, took time.Duration) {
	if route.Group() < 0 {
		// No origin is as fast as the edge's own answer, which so counts as slow as can be.
		return ownStatus(route) < 500, checkTimeout
	}
	var config fb.Group
	var domain fb.Domain
	img.Groups(&config, int(route.Group()))
	policy, err := egress.Of(img)
	if err != nil {
		return false, 0
	}
	group, err := k.network.NewGroup(string(img.Name()), policy, &config)
	if err != nil || img.DomainsLength() == 0 {
		return false, 0
	}
	img.Domains(&domain, 0)
	path := cmp.Or(string(route.OriginPath()), "/")
	if probe := config.Probe(nil); probe != nil {
		path = string(probe.Path())
	}
	took = checkTimeout
	for range checkTries {
		if status, waited := get(group, bytes.Replace(domain.Host(), []byte("*"), []byte("www"), 1), path); status != 0 && status < 500 {
			answers, took = true, min(took, waited)
		}
		if took < slowMargin/2 {
			break
		}
	}
	return answers, took
}

// get returns the status of the answer to one request, which is marked as a probe, or zero.
func get(group *origin.Group, host []byte, path string) (status int, took time.Duration) {
	head := headOnly{status: make(chan int, 1)}
	trip := &origin.Trip{Client: head, Start: time.Now(), Request: message.Request{
		Method: []byte("GET"), Target: []byte(path), Host: host, Version: message.HTTP11,
		Header: message.Header{
			message.NewField([]byte("User-Agent"), []byte("Bulkhead Health Probe")),
			message.NewField([]byte(origin.ProbeField), []byte("1")),
		},
	}}
	began := time.Now()
	go func() { // it ends by the group's own timeouts
		_ = group.Forward(trip) // headOnly fails every trip
		close(head.status)
	}()
	select {
	case status = <-head.status:
	case <-time.After(checkTimeout):
	}
	return status, time.Since(began)
}

// headOnly is a client that leaves once it has a status.
type headOnly struct{ status chan int }

var errHeardEnough = errors.New("only the status is wanted")

func (h headOnly) Head(response *message.Response) error {
	h.status <- response.Status
	return errHeardEnough
}

func (headOnly) Switch(*message.Response) (message.Tunnel, error) {
	return message.Tunnel{}, errHeardEnough
}

func (headOnly) Interim(*message.Response) error { return nil }
func (headOnly) Write([]byte) error              { return errHeardEnough }
func (headOnly) Flush() error                    { return errHeardEnough }
func (headOnly) End(message.Header) error        { return errHeardEnough }
func (headOnly) Abort()                          {}
func (headOnly) Watch(sock.Watcher)              {}
