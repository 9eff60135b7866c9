package rules

import (
	"bytes"
	"net/http"
	"net/netip"
	"slices"
	"strconv"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

const (
	// A page has up to maxBlanks variables, and each shows up to maxBlank bytes.
	maxBlanks = 100
	maxBlank  = 1 << 10
)

// The variables of a page, in the order of blankNames.
const (
	blankStatus = iota
	blankReason
	blankError
	blankRequestID
	blankHostname
	blankPath
	blankClient
)

var blankNames = [...]string{"{status}", "{reason}", "{error}", "{request_id}", "{hostname}", "{url_path}", "{client_ip}"}

// Pages is a tenant's error pages.
type Pages struct {
	// byStatus has a class under its digit.
	byStatus map[int]*Page
	// ForOrigins says that some page replaces an origin's body.
	ForOrigins bool
}

// Page is one error page.
type Page struct {
	ContentType []byte
	// Size is its length with its variables not filled in.
	Size       int
	ForOrigins bool
	// texts is what lies around the blanks, so it has one more.
	texts  [][]byte
	blanks []uint8
	json   bool
}

// LoadPages reads a tenant's error pages.
func LoadPages(tenant *fb.Tenant) *Pages {
	pages := &Pages{byStatus: map[int]*Page{}}
	for i := range tenant.ErrorPagesLength() {
		var source fb.ErrorPage
		tenant.ErrorPages(&source, i)
		page := NewPage(source.ContentType(), source.BodyBytes())
		page.ForOrigins = source.Origin()
		for j := range source.StatusesLength() {
			pages.byStatus[int(source.Statuses(j))] = page
		}
		pages.ForOrigins = pages.ForOrigins || page.ForOrigins
	}
	return pages
}

// NewPage returns a page, which keeps its arguments.
func NewPage(contentType, body []byte) *Page {
	page := &Page{ContentType: contentType, Size: len(body), json: bytes.Contains(bytes.ToLower(contentType), []byte("json"))}
	page.split(body)
	return page
}

// split finds the variables. Any other brace is text, as in a style sheet.
func (p *Page) split(body []byte) {
	for at := 0; len(p.blanks) < maxBlanks; {
		brace := bytes.IndexByte(body[at:], '{')
		if brace < 0 {
			break
		}
		at += brace
		blank := slices.IndexFunc(blankNames[:], func(name string) bool { return string(body[at:min(at+len(name), len(body))]) == name })
		if blank < 0 {
			at++
			continue
		}
		p.texts, p.blanks = append(p.texts, body[:at]), append(p.blanks, uint8(blank))
		body, at = body[at+len(blankNames[blank]):], 0
	}
	p.texts = append(p.texts, body)
}

// For returns the page for a status, or else for its class, or nil.
func (p *Pages) For(status int) *Page {
	if page := p.byStatus[status]; page != nil {
		return page
	}
	return p.byStatus[status/100]
}

// Facts are what a page can say of its request.
type Facts struct {
	Status int
	// Error is the type in Proxy-Status, or empty for an origin's error.
	Error string
	// Path has no query.
	RequestID, Host, Path []byte
	Client                netip.Addr
}

// Fill appends the page's pieces to pieces, and the values in them to text. The page
// itself is not copied.
func (p *Page) Fill(pieces [][]byte, text []byte, facts *Facts) ([][]byte, []byte) {
	var values [len(blankNames)][]byte
	for i, blank := range p.blanks {
		if values[blank] == nil {
			mark := len(text)
			text = p.appendBlank(text, blank, facts)
			values[blank] = text[mark:]
		}
		pieces = append(pieces, p.texts[i], values[blank])
	}
	return append(pieces, p.texts[len(p.blanks)]), text
}

func (p *Page) appendBlank(dst []byte, blank uint8, facts *Facts) []byte {
	switch blank {
	case blankStatus:
		return strconv.AppendInt(dst, int64(facts.Status), 10)
	case blankReason:
		return p.appendEscaped(dst, []byte(http.StatusText(facts.Status)))
	case blankError:
		return append(dst, facts.Error...)
	case blankRequestID:
		return p.appendEscaped(dst, facts.RequestID)
	case blankHostname:
		return p.appendEscaped(dst, facts.Host)
	case blankPath:
		return p.appendEscaped(dst, bytes.TrimPrefix(facts.Path, []byte("/")))
	}
	return facts.Client.AppendTo(dst)
}

// appendEscaped writes text that can end no tag, attribute or string.
func (p *Page) appendEscaped(dst, value []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, c := range value[:min(len(value), maxBlank)] {
		special := bytes.IndexByte([]byte("<>&\"'\\`"), c)
		switch {
		case c < ' ' || c > '~':
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		case special < 0:
			dst = append(dst, c)
		case p.json:
			dst = append(dst, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		default:
			dst = append(dst, [...]string{"&lt;", "&gt;", "&amp;", "&#34;", "&#39;", "&#92;", "&#96;"}[special]...)
		}
	}
	return dst
}
