package managed

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/corazawaf/coraza/v3/experimental/plugins"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"rsc.io/binaryregexp"

	"github.com/bulkhead/bulkhead/internal/edge/waf/sieve"
	"github.com/bulkhead/bulkhead/internal/lazy"
)

// ours is put before the names of the operators that have a smaller, quicker equal here.
// Coraza's own keep their names.
const ours = "bulkhead-"

var registerOperators = sync.OnceFunc(func() {
	plugins.RegisterOperator(ours+"rx", newPattern)
	plugins.RegisterOperator(ours+"detectSQLi", newSQLDetector)
	for _, name := range []string{"pm", "pmf", "pmFromFile", "pmFromDataset"} {
		plugins.RegisterOperator(ours+name, func(options plugintypes.OperatorOptions) (plugintypes.Operator, error) {
			return newPhrases(name, options)
		})
	}
})

// replaceable finds such an operator. A pattern needs no name.
var replaceable = lazy.Regexp(`^((?i:SecRule) +[^ ]+ +"!?)(?:@(rx|pm|pmf|pmFromFile|pmFromDataset|detectSQLi)[ "]|[^@!"\s])`)

// prepare is given the directives before Coraza is, and returns as many.
func (s *skipper) prepare(texts []string, step func()) []string {
	registerOperators()
	for i, text := range texts {
		step()
		switch at := replaceable().FindStringSubmatchIndex(text); {
		case at == nil:
			// The actions that these add to rules are not in the rules' text.
			lower := strings.ToLower(text)
			adds := strings.HasPrefix(lower, "secruleupdateaction") || strings.HasPrefix(lower, "secdefaultaction")
			s.literal = s.literal || adds && readsMatch(lower)
		case at[4] < 0:
			texts[i] = text[:at[3]] + "@" + ours + "rx " + text[at[3]:]
		default:
			texts[i] = text[:at[4]] + ours + text[at[4]:]
		}
	}
	return texts
}

// Coraza's operators capture this many groups, and this many phrases.
const maxGroups, maxPhrases = 9, 10

// pattern is @rx. Package regexp compiles it only once a rule needs to know where it matched.
type pattern struct {
	automaton *sieve.Pattern
	source    string
	binary    bool
}

func newPattern(options plugintypes.OperatorOptions) (_ plugintypes.Operator, err error) {
	p := &pattern{source: "(?sm)" + options.Arguments}
	if p.binary = matchesBytes(p.source); p.binary {
		p.source = options.Arguments
		// That package's parser is an older one. What it may read otherwise is left to it.
		if _, err := binaryregexp.Compile(p.source); err != nil || strings.Contains(strings.ToLower(p.source), `\p`) {
			return corazaOperator("rx", options)
		}
	}
	p.automaton, err = sieve.Compile(p.source, p.binary)
	return p, err
}

func (p *pattern) Evaluate(tx plugintypes.TransactionState, value string) bool {
	i := inspectionOf(tx)
	answer := p.automaton.Match(value, &i.set.states, i.spend)
	if answer == sieve.No || !i.spend(0) {
		return false
	}
	if answer == sieve.Yes && !tx.Capturing() {
		return true
	}
	found := i.set.locators.get(p, i)(value, i)
	for group := range min(len(found)/2, maxGroups) {
		tx.CaptureField(group, value[max(found[2*group], 0):max(found[2*group+1], 0)])
	}
	return found != nil
}

// locator returns where a pattern and its groups match.
type locator func(value string, i *Inspection) []int

// The nanoseconds that package regexp takes, for each byte of a pattern: to compile it, and for 32 bytes of text.
const compileCost, locateCost = 300, 16

func (p *pattern) compile() locator {
	var inText func(string) []int
	var inReader func(*pacedReader) []int
	if p.binary {
		re := binaryregexp.MustCompile(p.source)
		inText, inReader = re.FindStringSubmatchIndex, func(r *pacedReader) []int { return re.FindReaderSubmatchIndex(r) }
	} else {
		re := regexp.MustCompile(p.source)
		inText, inReader = re.FindStringSubmatchIndex, func(r *pacedReader) []int { return re.FindReaderSubmatchIndex(r) }
	}
	perByte := 30 + len(p.source)*locateCost/32
	return func(value string, i *Inspection) []int {
		if cost := perByte * len(value); cost < 200_000 {
			i.spend(cost)
			return inText(value)
		}
		return inReader(&pacedReader{*strings.NewReader(value), i, perByte})
	}
}

// pacedReader lets others run while package regexp reads a long value.
type pacedReader struct {
	text       strings.Reader
	inspection *Inspection
	cost       int
}

func (r *pacedReader) ReadRune() (rune, int, error) {
	if !r.inspection.spend(r.cost) {
		return 0, 0, io.EOF
	}
	return r.text.ReadRune()
}

func (r *pacedReader) ReadByte() (byte, error) {
	if !r.inspection.spend(r.cost) {
		return 0, io.EOF
	}
	return r.text.ReadByte()
}

// locators keeps the patterns that were last needed, which take some 60 times their length.
type locators struct {
	mu     sync.Mutex
	kept   []compiledPattern // the latest last
	length int
}

type compiledPattern struct {
	*pattern
	locate locator
}

const maxLocatorLength = 32 << 10

func (l *locators) get(p *pattern, i *Inspection) locator {
	if locate := l.use(p, nil); locate != nil {
		return locate
	}
	i.spend(compileCost * len(p.source))
	return l.use(p, p.compile())
}

// use returns p's locator. If it has none, that becomes fresh.
func (l *locators) use(p *pattern, fresh locator) locator {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.IndexFunc(l.kept, func(c compiledPattern) bool { return c.pattern == p }); at >= 0 {
		fresh, l.length = l.kept[at].locate, l.length-len(p.source)
		l.kept = slices.Delete(l.kept, at, at+1)
	}
	if fresh == nil {
		return nil
	}
	l.kept, l.length = append(l.kept, compiledPattern{p, fresh}), l.length+len(p.source)
	for l.length > maxLocatorLength && len(l.kept) > 1 {
		l.length -= len(l.kept[0].source)
		l.kept = slices.Delete(l.kept, 0, 1)
	}
	return fresh
}

// phrases is @pm, and its kin that read a file or a data set.
type phrases struct{ *sieve.Words }

func newPhrases(name string, options plugintypes.OperatorOptions) (plugintypes.Operator, error) {
	var words []string
	switch name {
	case "pm":
		words = strings.Split(strings.ToLower(options.Arguments), " ")
	case "pmFromDataset":
		for _, word := range options.Datasets[options.Arguments] {
			words = append(words, lowerASCII(word))
		}
	default:
		data, _ := dataFile(options.Arguments)
		for line := range strings.Lines(string(data)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				words = append(words, strings.ToLower(line))
			}
		}
	}
	if len(words) == 0 || slices.Contains(words, "") { // an error, or an oddity, that is Coraza's to handle
		return corazaOperator(name, options)
	}
	return phrases{sieve.NewWords(words)}, nil
}

func lowerASCII(word string) string {
	lower := []byte(word)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}

func (p phrases) Evaluate(tx plugintypes.TransactionState, value string) bool {
	i := inspectionOf(tx)
	for count := range maxPhrases {
		start, length := p.Find(value, i.spend)
		if length == 0 || !tx.Capturing() {
			return count+length > 0
		}
		tx.CaptureField(count, value[start:start+length])
		value = value[start+1:]
	}
	return true
}
