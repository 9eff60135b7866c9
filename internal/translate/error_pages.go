package translate

import (
	"cmp"
	"mime"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

const maxErrorPage tenant.Size = 1 << 20

// errorPages needs no limit on their number: each has a status of its own.
func (t *translation) errorPages(d *tenant.Document) {
	taken := map[uint16]int{}
	for i, page := range d.ErrorPages {
		if t.exhausted() {
			return
		}
		path := tenant.IndexPath("error_pages", i)
		out := &fb.ErrorPageT{Body: []byte(page.Body), ContentType: cmp.Or(page.ContentType, pageType(page.Body)), Origin: page.Origin}
		statuses := page.Status
		if statuses == nil {
			statuses = []string{"4xx", "5xx"}
		} else if len(statuses) == 0 {
			t.fail(path+".status", "the list is empty, so the page would never be shown; fill it in, or leave the field out for every error")
		}
		for j, written := range statuses {
			at := tenant.IndexPath(path+".status", j)
			status := errorStatus(written)
			if other, twice := taken[status]; status == 0 {
				t.fail(at, "%s is not an error status; use 400 to 599, 4xx or 5xx", tenant.Quote(written))
			} else if twice {
				t.fail(at, "error page %d is already for %s; remove one of the two", other+1, written)
			} else {
				taken[status], out.Statuses = i, append(out.Statuses, status)
			}
		}
		if page.Body == "" {
			t.fail(path, `the error page is empty; add "body", or "file" and the name of a file`)
		}
		t.checkPage(path, out, maxErrorPage)
		t.out.ErrorPages = append(t.out.ErrorPages, out)
		t.grow(len(out.Body) + len(out.ContentType) + 2*len(out.Statuses))
	}
}

func (t *translation) checkPage(path string, page *fb.ErrorPageT, most tenant.Size) {
	if len(page.Body) > int(most) {
		t.fail(path+".body", "the page is over %s; link to its images and styles instead of embedding them", most)
	}
	if name, _, err := mime.ParseMediaType(page.ContentType); err != nil || !strings.Contains(name, "/") ||
		len(page.ContentType) > maxHeaderName || !httpguts.ValidHeaderFieldValue(page.ContentType) {
		t.fail(path+".content_type", "%s is not a media type; write one such as text/html or application/json", tenant.Quote(page.ContentType))
	}
}

// errorStatus returns a status, a class's digit, or zero.
func errorStatus(written string) uint16 {
	if class := strings.ToLower(written); class == "4xx" || class == "5xx" {
		return uint16(class[0] - '0')
	}
	if status, _ := strconv.Atoi(written); status >= 400 && status <= 599 {
		return uint16(status)
	}
	return 0
}

func pageType(body string) string {
	if rest, ok := strings.CutPrefix(strings.TrimSpace(body), "{"); ok && strings.HasPrefix(strings.TrimSpace(rest), `"`) {
		return "application/json"
	}
	return "text/html; charset=utf-8"
}
