package addrset

import (
	"encoding/csv"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// maxLine bounds a line that is not JSON.
const maxLine = 64 << 10

// Compile reads a list as feeds publish it. A bad line gives a *wire.LineError.
func Compile(list []byte) (compiled []byte, entries int, err error) {
	var b Builder
	text, err := Text(list)
	if err == nil {
		err = b.Read(text)
	}
	if err != nil {
		return nil, 0, err
	}
	return b.Bytes(), b.Entries(), nil
}

// Text returns a file's text. What is commonly saved in place of a list gives a *wire.LineError.
func Text(file []byte) (string, error) {
	decoded, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return "", &wire.LineError{Line: 1, Message: "the file is not text; save it as UTF-8"}
	}
	text := string(decoded)
	for _, packed := range [...]struct{ mark, name string }{
		{"\x1f\x8b", "gzip"}, {"PK\x03\x04", "zip"}, {"BZh", "bzip2"}, {"\xfd7zXZ", "xz"}, {"\x28\xb5\x2f\xfd", "zstd"},
	} {
		if strings.HasPrefix(text, packed.mark) {
			return "", &wire.LineError{Line: 1, Message: "the file is compressed with " + packed.name + "; unpack it first"}
		}
	}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", &wire.LineError{Line: 1 + strings.Count(text[:at], "\n"), Message: "the file has a NUL byte, so it is not a list in plain text; download it again, or save it as UTF-8"}
	}
	if strings.HasPrefix(strings.TrimSpace(text), "<") {
		return "", &wire.LineError{Line: 1, Message: errPage.Error()}
	}
	return text, nil
}

var errPage = errors.New("this is HTML or XML, perhaps an error page that was saved in place of the list; download the list again, as plain text")

// reader is one pass over a list.
type reader struct {
	*Builder
	// columns is what the latest header row said, or nil.
	columns *columns
}

// Read adds the entries of a list. A bad line gives a *wire.LineError.
func (b *Builder) Read(text string) error {
	r := reader{Builder: b}
	for at := 0; at < len(text); {
		var used int
		var err error
		switch rest := text[at:]; {
		case rest[0] == '\n' || rest[0] == '\r' || rest[0] == ' ' || rest[0] == '\t':
			used = 1
		case strings.HasPrefix(rest, "\ufeff"): // of a file that was appended
			used = len("\ufeff")
		case startsJSON(rest):
			used, err = b.readJSON(rest)
		default:
			for used < len(rest) && rest[used] != '\n' && rest[used] != '\r' {
				used++
			}
			err = r.line(rest[:used])
		}
		if at += used; err != nil {
			before := text[:at]
			return &wire.LineError{Line: 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n"), Message: err.Error()}
		}
	}
	return nil
}

func (r *reader) line(line string) error {
	if line[0] == '#' || line[0] == ';' || strings.HasPrefix(line, "//") {
		return nil
	}
	if len(line) > maxLine {
		return errors.New("the line is over 64KiB; put each address or range on a line of its own")
	}
	if s, ok := parseEntry(line); ok {
		return r.add(s)
	}
	if s, ok := r.columns.entry(line); ok {
		return r.add(s)
	}
	words := wordsOf(line)
	if len(words) == 0 {
		return nil
	}
	switch words[0] { // Tor's exit-addresses
	case "ExitNode", "Published", "LastStatus":
		return nil
	case "ExitAddress":
		words = words[min(1, len(words)-1):]
	}
	if s, ok := parseEntry(words[0]); ok {
		return r.row(s, words)
	}
	if header := parseHeader(line); header != nil {
		r.columns = header
		return nil
	}
	if line[0] == '<' {
		return errPage
	}
	if cells := r.columns.cells(line); cells != nil {
		return notAnEntry(cells[r.columns.first])
	}
	return notAnEntry(words[0])
}

// wordsOf splits a line, less any comment.
func wordsOf(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	line, _, _ = strings.Cut(line, " ;")
	line, _, _ = strings.Cut(line, "//")
	return strings.FieldsFunc(line, func(c rune) bool { return unicode.IsSpace(c) || c == ',' || c == ';' || c == '"' || c == '|' })
}

// row takes a line of several words, of which the first is s. What follows is a remark,
// unless it may be the rest of the entry, or another.
func (r *reader) row(s span, words []string) error {
	if len(words) == 1 {
		return r.add(s)
	}
	if len(words) > 2 && words[1] == "-" || words[1][0] == '/' || words[1][0] == '-' && len(words[1]) > 1 {
		if words[1] == "-" && strings.Trim(words[2][:1], "0123456789") != "" && !strings.Contains(words[2], ":") {
			return r.add(s)
		}
		if len(words[1]) == 1 && len(words) > 2 {
			return r.Add(words[0] + words[1] + words[2])
		}
		return r.Add(words[0] + words[1])
	}
	if _, another := parseEntry(words[1]); !another {
		return r.add(s)
	}
	if masked, ok := parseMasked(words[0], words[1]); ok {
		return r.add(masked)
	}
	if whole, ok := parseRange(words[0], words[1]); ok && len(words) > 2 { // DShield: first, last, length
		if prefix, ok := parseEntry(words[0] + "/" + words[2]); ok && prefix == whole {
			return r.add(whole)
		}
	}
	return errors.New(`the line has several addresses; give each a line of its own, or write a range as first-last, or add a header row such as "start,end"`)
}

// columns says where a table has its addresses. last is first, unless a row has the two ends of a range.
type columns struct {
	separator   string
	first, last int
}

// parseHeader returns nil unless the line names columns, one of them for addresses.
func parseHeader(line string) *columns {
	c := &columns{separator: ",", first: -1}
	if at := strings.IndexAny(line, ",\t;|"); at >= 0 {
		c.separator = line[at : at+1]
	}
	start, end := -1, -1
	for i, cell := range c.split(line) {
		words := strings.FieldsFunc(strings.ToLower(cell), func(c rune) bool { return c == '_' || c == ' ' || c == '-' })
		has := func(names ...string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(names, word) })
		}
		if _, err := strconv.Atoi(cell); err == nil || strings.ContainsAny(cell, ".:<") {
			return nil
		}
		ofAddress := len(words) <= 3 && has("ip", "ips", "ipv4", "ipv6", "ipaddress", "address", "addr", "cidr", "network", "netblock", "subnet", "prefix", "range")
		switch bare := ofAddress || len(words) == 1; {
		case bare && start < 0 && has("start", "first", "from", "startip"):
			start = i
		case bare && end < 0 && has("end", "last", "to", "endip"):
			end = i
		case ofAddress && c.first < 0 && (len(words) < 3 || len(cell) < len(line)):
			c.first, c.last = i, i
		}
	}
	if start >= 0 && end >= 0 && c.first < 0 {
		c.first, c.last = start, end
	}
	if c.first < 0 {
		return nil
	}
	return c
}

func (c *columns) split(line string) []string {
	cells := strings.Split(line, c.separator)
	if strings.Contains(line, `"`) {
		table := csv.NewReader(strings.NewReader(line))
		table.Comma, table.LazyQuotes = rune(c.separator[0]), true
		cells, _ = table.Read() // with none, the line is refused
	}
	for i := range cells {
		cells[i] = strings.Trim(cells[i], "\" \t")
	}
	return cells
}

// cells returns nil unless the line is a row of the table.
func (c *columns) cells(line string) []string {
	if c != nil {
		if cells := c.split(line); len(cells) > max(c.first, c.last) {
			return cells
		}
	}
	return nil
}

func (c *columns) entry(line string) (span, bool) {
	switch cells := c.cells(line); {
	case cells == nil:
		return span{}, false
	case c.first == c.last:
		return parseEntry(cells[c.first])
	default:
		return parseRange(cells[c.first], cells[c.last])
	}
}
