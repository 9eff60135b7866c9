package managed

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types/variables"

	"github.com/bulkhead/bulkhead/internal/edge/waf/sieve"
)

// proof has a bit for each numbered test that a text is known not to match.
type proof [8]uint64

// unnumbered is the bit that is never set.
const unnumbered = 64*len(proof{}) - 1

// form is a text, with what transformations are known to make of it.
type form struct {
	text     string
	alphabet sieve.Alphabet
	// same has the bits of those that leave it as it is. The others' results are a list.
	same         uint64
	first, other *form
	// by made it. unannounced says that it claimed to change nothing, which multiMatch believes.
	by          uint64
	unannounced bool
}

// value is one of a variable's.
type value struct {
	form
	// key is in lower case.
	key    string
	proof  proof
	digest digest
	learnt bool
	// first is an earlier value with the same text, which stands for this one, or else itself.
	first *value
}

type source struct {
	values []value
	// proved is what held for all of them when they were read.
	proved proof
	read   bool
}

// pass is the run of one phase.
type pass struct {
	*Inspection
	tx      plugintypes.TransactionState
	sources [len(sources)]source
	// values is what the sources are cut from, while it has room.
	values []value
	// recalled counts the values looked up in the memo, and formed the bytes of the forms kept.
	recalled, formed int
	loose            form
	// last is the target that was last read by key, until a rule may have changed it.
	last      *target
	lastTexts []string
}

const (
	// A pass asks the memo about maxRecalled values of up to maxRecalledLength, which bounds what it displaces.
	maxRecalled, maxRecalledLength = 192, 1024
	// maxFormed bounds the transformed values that a pass keeps. Others are made anew for each rule.
	maxFormed = 4 << 20
)

var passes = sync.Pool{New: func() any { return &pass{values: make([]value, 0, maxRecalled)} }}

func newPass(i *Inspection, tx plugintypes.TransactionState) *pass {
	p := passes.Get().(*pass)
	p.Inspection, p.tx = i, tx
	return p
}

func (p *pass) close() {
	for at := range p.sources {
		for i := range p.sources[at].values {
			if v := &p.sources[at].values[i]; v.learnt && v.digest != (digest{}) {
				p.set.memo.keep(v.digest, &v.proof)
			}
		}
	}
	clear(p.values)
	*p = pass{values: p.values[:0]}
	passes.Put(p)
}

func (p *pass) source(index int) *source {
	if !p.sources[index].read {
		p.read(&p.sources[index], sources[index])
	}
	return &p.sources[index]
}

func (p *pass) read(s *source, variable variables.RuleVariable) {
	all, used := p.tx.Collection(variable).FindAll(), len(p.values)
	var seen map[string]*value
	if s.read = true; used+len(all) <= cap(p.values) {
		p.values = p.values[:used+len(all)]
		s.values = p.values[used:]
	} else {
		s.values, seen = make([]value, len(all)), map[string]*value{}
		p.hold(len(all) * int(unsafe.Sizeof(value{})))
	}
	for word := range s.proved {
		s.proved[word] = ^uint64(0)
	}
	for at, data := range all {
		v := &s.values[at]
		v.text, v.key = data.Value(), strings.ToLower(data.Key())
		p.spend(200 + len(v.text))
		if v.first = seen[v.text]; v.first != nil {
			continue
		}
		if v.first, v.alphabet = v, sieve.AlphabetOf(v.text); seen != nil {
			seen[v.text] = v
		}
		if p.recalled < maxRecalled && len(v.text) <= maxRecalledLength {
			p.recalled++
			v.digest = digestOf(p.scope(variable, v.key), v.text)
			p.set.memo.recall(v.digest, &v.proof)
		}
		for word := range s.proved {
			s.proved[word] &= v.proof[word]
		}
	}
}

var browserHeaders = []string{"user-agent", "accept", "accept-encoding", "accept-language"}

// scope keeps what may be a secret to its host, so that no other's speed tells that it was seen.
func (p *pass) scope(variable variables.RuleVariable, key string) []byte {
	if variable == variables.RequestHeaders && (slices.Contains(browserHeaders, key) || strings.HasPrefix(key, "sec-fetch-") || strings.HasPrefix(key, "sec-ch-")) ||
		variable == variables.RequestHeadersNames || variable == variables.RequestMethod || variable == variables.RequestProtocol {
		return nil
	}
	return p.request.Host
}

// newForm returns one that holds until the next call.
func (p *pass) newForm(text string) *form {
	p.loose = form{text: text, alphabet: sieve.AlphabetOf(text)}
	return &p.loose
}

// transform returns f itself if it is unchanged.
func (p *pass) transform(f *form, by transformation) *form {
	for made := f.first; made != nil; made = made.other {
		if made.by == by.bit {
			return made
		}
	}
	p.spend(20 + 3*len(f.text))
	text, changed, err := by.apply(f.text)
	if err != nil || text == f.text {
		f.same |= by.bit
		return f
	}
	made := &form{text: text, alphabet: sieve.AlphabetOf(text), by: by.bit, unannounced: !changed}
	if size := int(unsafe.Sizeof(*made)) + len(text); p.formed+size <= maxFormed {
		p.formed += size
		p.hold(size)
		made.other, f.first = f.first, made
	}
	return made
}

// digest stands for a text. It is keyed, so it can be neither forged nor guessed from.
type digest [2]uint64

var digestKey = rand.Text()[:16]

func digestOf(scope []byte, text string) digest {
	var buffer [maxRecalledLength + 320]byte
	data := binary.AppendUvarint(append(buffer[:0], digestKey...), uint64(len(scope)))
	sum := sha256.Sum256(append(append(data, scope...), text...))
	return digest{binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])}
}

// memo has the proofs of texts seen lately, in pairs of which the first was used last.
type memo struct {
	mu    sync.Mutex
	pairs [2048][2]struct {
		digest digest
		proof  proof
	}
}

func (m *memo) recall(d digest, into *proof) {
	m.mu.Lock()
	defer m.mu.Unlock()
	pair := &m.pairs[d[0]%uint64(len(m.pairs))]
	if pair[1].digest == d {
		pair[0], pair[1] = pair[1], pair[0]
	}
	if pair[0].digest == d {
		*into = pair[0].proof
	}
}

// keep puts a new text second, so those that never come again displace only each other.
func (m *memo) keep(d digest, p *proof) {
	m.mu.Lock()
	defer m.mu.Unlock()
	pair := &m.pairs[d[0]%uint64(len(m.pairs))]
	slot := &pair[1]
	if pair[0].digest == d {
		slot = &pair[0]
	}
	if slot.digest != d {
		slot.digest, slot.proof = d, proof{}
	}
	for word := range p {
		slot.proof[word] |= p[word]
	}
}
