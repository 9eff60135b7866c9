// Package match is the language of conditions and variables.
//
// A Program tests a Subject, and a Text is filled in from one. Both are made once and
// shared by any number of requests. Neither allocates for an ordinary request, and each
// value is extracted and transformed once, however many conditions look at it. A
// condition that several rules have is tested once.
//
// The work that one request can cause is bounded: see Subject.Err. What a client sends
// can never change the structure of the header or URL that a Text writes it into.
package match

import (
	"errors"
	"net/netip"
	"unsafe"

	"github.com/bulkhead/bulkhead/internal/match/bots"
)

// MaxBody is how much of a request's body conditions see.
const MaxBody = 64 << 10

// Field is one header line.
type Field struct{ Name, Value []byte }

// Geography says where addresses are.
type Geography interface {
	// Country returns an ISO 3166 code in upper case, and whether it knows one.
	Country(netip.Addr) ([2]byte, bool)
}

// AddressList is a set of addresses.
type AddressList interface {
	Contains(netip.Addr) bool
}

// BotList tells bots by their user agents and addresses.
type BotList interface {
	Classify(userAgent []byte, address netip.Addr) (class bots.Class, name string)
}

// Request is a request as the client sent it.
type Request struct {
	Method []byte
	// Target is the path and query.
	Target []byte
	// Authority is the Host as it was sent. Host is in lower case, with no port.
	Authority, Host []byte
	Header          []Field
	// Length, where SaysLength, and Upgrade stand for fields that Header lacks.
	// Length is negative for a body whose length is not declared.
	Length     int64
	SaysLength bool
	Upgrade    []byte
	Secure     bool
	// Version is 1.0, 1.1 or 2.0, and TLS is the version's number, or zero on a plain connection.
	Version string
	TLS     uint16
	// Socket is the peer, and Client the address that trusted proxies say is behind it.
	Socket     netip.AddrPort
	Client     netip.Addr
	ServerPort uint16
	// Each of these may be nil. With no Bots, the built-in list is used.
	Geography  Geography
	Reputation AddressList
	Bots       BotList
	// Yield, unless nil, is called now and then during costly work, to let others run.
	Yield func()
}

// Subject is a request, and what has been worked out about it. One goroutine at a time
// uses it. The zero value is ready, and Reset makes it so again.
type Subject struct {
	// Request does not change once a Program or a Text has seen it.
	Request
	// Response holds the response's header, once there is one. It may change at any time.
	Response []Field

	body    []byte
	path    normalPath
	country [2]byte
	facts   clientFacts

	cookieList, queryList, formList itemList

	// values has, by slot of program, where the slot's texts are. Only those of this
	// epoch count, so forgetting them all costs the same however many there are.
	program  *Program
	epoch    uint64
	values   []value
	verdicts []verdict
	texts    [][]byte
	// current is the one being compared, of several texts.
	current literal
	// made holds the text that is no slice of the request. It is only appended to.
	made []byte

	work, nextPause int
	err             error
}

type value struct {
	// single is the epoch too if there is exactly one text, which is then literal.
	epoch, single uint64
	literal
	from, to int32
}

// Usual is the most that Held returns for an ordinary request, and that Reset keeps.
const Usual = 32 << 10

// Reset forgets the request, and keeps the memory, that of Header and Response included.
func (s *Subject) Reset() {
	if s.Held() > Usual {
		*s = Subject{}
	}
	s.Request, s.Response = Request{Header: s.Header[:0]}, s.Response[:0]
	s.body, s.path, s.country, s.program = nil, normalPath{}, [2]byte{}, nil
	s.texts, s.made, s.facts = s.texts[:0], s.made[:0], clientFacts{}
	s.cookieList.reset()
	s.queryList.reset()
	s.formList.reset()
	s.work, s.nextPause, s.err = 0, pauseEvery, nil
}

// SetBody supplies the body, of which the first MaxBody bytes count. It is not copied.
// Until then the request has none.
func (s *Subject) SetBody(body []byte) {
	s.body, s.program = body[:min(len(body), MaxBody)], nil
	s.formList.reset()
}

// SetTarget gives variables another query from now on. The path must be the same, and
// conditions that have been tested keep their verdicts.
func (s *Subject) SetTarget(target []byte) {
	s.Target = target
	s.queryList.reset()
}

// Held returns the bytes that the Subject has taken for values of its own making.
func (s *Subject) Held() int {
	items := cap(s.cookieList.items) + cap(s.queryList.items) + cap(s.formList.items)
	return cap(s.made) + cap(s.texts)*sliceSize + items*stringSize + cap(s.verdicts) + cap(s.values)*int(unsafe.Sizeof(value{}))
}

// The errors of a Subject. Their text is fit for a client.
var (
	// ErrTooCostly is that of a request that would take over MaxWork.
	ErrTooCostly = errors.New("testing the request takes too much work")
	// ErrAmbiguous is that of a path such as /a/..%2Fb, where a condition holds as some
	// origins read it, and not as others do.
	ErrAmbiguous = errors.New("origins could take this path for another")
)

// Err returns why the request cannot be tested, or nil. Once there is an error no
// condition holds, so whoever uses tests to guard something must refuse the request.
func (s *Subject) Err() error { return s.err }

// Work is counted in steps: a byte that is scanned, or a byte times an instruction of a regexp.
const (
	// MaxWork is the most that one request may take.
	MaxWork = 1 << 25
	// keepCost is that of a byte which stays in memory.
	keepCost              = 16
	sliceSize, stringSize = 24, 16
	// Other goroutines get a turn after pauseEvery steps.
	pauseEvery = 1 << 16
)

// spend counts work that is about to be done, and reports whether it may be.
func (s *Subject) spend(steps int) bool {
	s.work += steps
	return s.work <= s.nextPause || s.pause()
}

func (s *Subject) pause() bool {
	if s.work > MaxWork {
		s.err = ErrTooCostly
		return false
	}
	if s.work > pauseEvery {
		s.yield()
	}
	s.nextPause = min(s.work+pauseEvery, MaxWork)
	return true
}

func (s *Subject) yield() {
	if s.Yield != nil {
		s.Yield()
	}
}

// since returns what has been made from mark on.
func (s *Subject) since(mark int) []byte { return s.made[mark:len(s.made):len(s.made)] }

// view and bytesOf share their argument's memory. Nothing here writes to a value.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
