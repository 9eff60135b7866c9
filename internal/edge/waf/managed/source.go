package managed

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// statement is one directive, on one line unless it is a SecDataset.
type statement struct {
	text string
	// line is where it begins in the operator's file, or zero if it is built in.
	line int
}

func (s statement) directive() string {
	name, _, _ := strings.Cut(s.text, " ")
	return strings.ToLower(name)
}

func (s statement) arguments() string {
	_, rest, _ := strings.Cut(s.text, " ")
	return strings.Trim(rest, `" `)
}

func (s statement) fail(format string, args ...any) error {
	if s.line == 0 {
		return fmt.Errorf("the built-in rules: "+format, args...)
	}
	return &wire.LineError{Line: s.line, Message: fmt.Sprintf(format, args...)}
}

// preamble has the engine's settings, which no file changes. The limits are above any tuning's.
const preamble = `
SecRuleEngine On
SecAuditEngine Off
SecRequestBodyAccess On
SecRequestBodyLimit 8388609
SecRequestBodyInMemoryLimit 8388609
SecRequestBodyLimitAction ProcessPartial
SecResponseBodyAccess Off
`

const (
	// maxStatement is below the longest line that Coraza reads: it drops a longer one in silence.
	maxStatement = 60 << 10
	// maxStatements bounds a file, since Coraza's time to compile grows with their square.
	maxStatements = 10_000
	maxSource     = 8 << 20

	coreRules = "@owasp_crs"
)

// These rules tell the Core Rule Set's parts: its initialization, and its verdict.
var (
	setsUp     = lazy.Regexp(`tx\.crs_setup_version=`)
	initiates  = lazy.Regexp(`id:'?901\d\d\d\b`)
	evaluates  = lazy.Regexp(`id:'?949110\b`)
	parsesBody = lazy.Regexp(`id:'?(2000\d\d)\b`)
)

// program is all that is compiled, in order.
type program struct {
	statements []statement
	// edits counts the file's changes to other rules.
	edits    int
	replaces bool
}

// assemble joins a file, which may be nil, with what is built in.
func assemble(source []byte, step func()) (*program, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("the file is over %d MiB; remove rules, or put addresses on the reputation list", maxSource>>20)
	}
	source, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil {
		return nil, err
	}
	file, err := split(string(source), step)
	if err == nil {
		file, err = admit(file, step)
	}
	if err != nil {
		return nil, err
	}
	useDatasets(file)
	p := &program{replaces: find(file, evaluates()) >= 0}
	var rules, edits []statement
	for _, s := range file {
		if d := s.directive(); strings.HasPrefix(d, "secruleremove") || strings.HasPrefix(d, "secruleupdate") {
			edits = append(edits, s)
		} else if rules = append(rules, s); d == "secdefaultaction" && !p.replaces {
			return nil, s.fail("SecDefaultAction would change the built-in rules too; give each rule its own actions")
		}
	}
	p.edits = len(edits)
	if p.replaces != (find(file, initiates()) >= 0) {
		return nil, file[max(find(file, initiates()), find(file, evaluates()))].fail("the file has only a part of the Core Rule Set; join all of a release's rules/*.conf, or give your own rules ids below 100000")
	}
	if at := find(file, setsUp()); p.replaces && at > find(file, initiates()) {
		return nil, file[at].fail("the setup comes after the rules, which would then refuse every request; put crs-setup.conf first")
	}
	p.statements, _ = split(preamble, step)
	for i := range p.statements {
		p.statements[i].line = 0
	}
	p.statements = append(p.statements, bodyRules(file, step)...)
	if !p.replaces || find(file, setsUp()) < 0 {
		setup := builtin("@crs-setup.conf.example", step)
		if slices.ContainsFunc(file, func(s statement) bool { return s.directive() == "secdefaultaction" }) {
			setup = setup[len(setup)-1:]
		}
		p.statements = append(p.statements, setup...)
	}
	if p.replaces {
		p.statements = append(p.statements, file...)
		return p, nil
	}
	// The file's rules come once the scores are set to zero, and before any rule that they may exempt from.
	core := builtin(coreRules+"/*.conf", step)
	at := len(builtin(coreRules+"/REQUEST-901-*.conf", step))
	p.statements = slices.Concat(p.statements, core[:at], rules, core[at:], edits)
	return p, nil
}

func find(statements []statement, pattern *regexp.Regexp) int {
	return slices.IndexFunc(statements, func(s statement) bool { return pattern.MatchString(s.text) })
}

// bodyRules returns Coraza's rules for parsing bodies, but for those that the file has too.
func bodyRules(file []statement, step func()) []statement {
	id := func(s statement) string {
		if !strings.Contains(s.text, "2000") {
			return ""
		}
		return append(parsesBody().FindStringSubmatch(s.text), "", "")[1]
	}
	return slices.DeleteFunc(builtin("@coraza.conf-recommended", step), func(s statement) bool {
		own := id(s)
		return own == "" || slices.ContainsFunc(file, func(other statement) bool { return id(other) == own })
	})
}

// builtin returns the statements of the built-in files that match pattern.
func builtin(pattern string, step func()) (all []statement) {
	names, _ := fs.Glob(coreruleset.FS, pattern)
	for _, name := range names {
		text, _ := fs.ReadFile(coreruleset.FS, name)
		statements, _ := split(string(text), step)
		for _, s := range statements {
			all = append(all, statement{text: strings.Clone(s.text)})
		}
	}
	return all
}

// dataFile returns one of the built-in lists that @pmFromFile names.
func dataFile(name string) ([]byte, error) {
	data, err := fs.ReadFile(coreruleset.FS, path.Join(coreRules, path.Base(name)))
	if err != nil || path.Ext(name) != ".data" {
		return nil, fmt.Errorf("%.64q is not a built-in data file; put its lines in a SecDataset of that name, before the rule", path.Base(name))
	}
	return data, nil
}

// split joins lines into statements as Coraza does, so that it finds one in each.
func split(text string, step func()) (all []statement, _ error) {
	var open strings.Builder
	number, first, inList := 0, 0, false
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimSpace(line); strings.Contains(line, "\r") {
			return nil, statement{line: number}.fail("a line ends in CR alone; save the file with LF or CRLF")
		} else if line == "" || line[0] == '#' {
			continue
		}
		if first == 0 {
			first = number
			if at := strings.IndexAny(line, " \t"); at > 0 {
				line = line[:at] + " " + strings.TrimSpace(line[at:])
			}
		}
		s := statement{line: first}
		inList = inList && line[0] != '`' || !inList && strings.HasSuffix(line, "`")
		part, goesOn := strings.CutSuffix(line, `\`)
		if inList {
			part, goesOn = line+"\n", true
		}
		if open.WriteString(part); len(part) > maxStatement || open.Len() > maxStatement && !inList && line[0] != '`' {
			return nil, s.fail("the directive is over %d KiB; split it, or put its words in a SecDataset", maxStatement>>10)
		}
		if goesOn {
			continue
		}
		if s.text, first = open.String(), 0; len(all) == maxStatements {
			return nil, s.fail("the file has over %d directives; join rules that differ only in a word with @pm", maxStatements)
		}
		all = append(all, s)
		open.Reset()
		step()
	}
	if first != 0 {
		return nil, statement{line: first}.fail("the file ends inside this directive; remove the last \\, or close the list with `")
	}
	return all, nil
}
