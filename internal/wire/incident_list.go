package wire

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// DefaultPageItems is the size of a page whose limit is not given.
const DefaultPageItems = 100

// IncidentPage is GET /v1/incidents, newest first.
type IncidentPage struct {
	Items []Incident `json:"items"`
	// Next is the next page's after parameter. It is empty on the last page.
	Next string `json:"next,omitempty"`
}

// IncidentQuery is the query of GET /v1/incidents. An empty field selects all.
type IncidentQuery struct {
	Tenant, Node string
	State        IncidentState
	Open         *bool
	After        string
	Limit        int
}

// Open reports whether the incident has yet to end.
func (i *Incident) Open() bool { return i.Ended.IsZero() }

// Place sorts incidents by their start. It is what a page's Next holds.
func (i *Incident) Place() string {
	return fmt.Sprintf("%016x-%s", max(i.Started.UnixMicro(), 0), i.ID)
}

var (
	placeText = regexp.MustCompile(`^[0-9a-f]{16}-`)
	nameText  = regexp.MustCompile(`\w([\w.-]*\w)?`)
)

// ForTenant returns the incident as its tenant may see it: with no suspects, and with
// none of their names in its text.
func (i Incident) ForTenant() Incident {
	others := map[string]bool{}
	for _, e := range i.Evidence {
		for _, name := range e.Suspects {
			others[name] = name != i.Tenant
		}
	}
	hide := func(word string) string {
		if others[word] {
			return "(another tenant)"
		}
		return word
	}
	i.Summary, i.Evidence = nameText.ReplaceAllStringFunc(i.Summary, hide), slices.Clone(i.Evidence)
	for n := range i.Evidence {
		e := &i.Evidence[n]
		e.Detail, e.Suspects = nameText.ReplaceAllStringFunc(e.Detail, hide), nil
	}
	return i
}

// ParseIncidentQuery reads a request's query.
func ParseIncidentQuery(values url.Values) (q IncidentQuery, err error) {
	q = IncidentQuery{Tenant: values.Get("tenant"), Node: values.Get("node"), State: IncidentState(values.Get("state")), After: values.Get("after")}
	if text := values.Get("open"); text != "" {
		open, err := strconv.ParseBool(text)
		if err != nil {
			return q, fmt.Errorf("open is %.20q; write true or false", text)
		}
		q.Open = &open
	}
	if text := values.Get("limit"); text != "" {
		if q.Limit, err = strconv.Atoi(text); err != nil || q.Limit < 0 || q.Limit > MaxPageItems {
			return q, fmt.Errorf("limit is %.20q; give a number of items up to %d", text, MaxPageItems)
		}
	}
	switch q.State {
	case "open", "closed":
		q.Open, q.State = new(q.State == "open"), ""
	case "", Investigating, NoCulprit, Contained, Resolved:
	default:
		return q, fmt.Errorf("state is %.20q; write %s, %s, %s or %s", q.State, Investigating, Contained, Resolved, NoCulprit)
	}
	if q.After != "" && !placeText.MatchString(q.After) {
		return q, fmt.Errorf("after is %.20q, which is no place among the incidents; give the previous page's next", q.After)
	}
	return q, nil
}

// Size is how many items the page may have.
func (q *IncidentQuery) Size() int {
	if q.Limit <= 0 {
		return DefaultPageItems
	}
	return min(q.Limit, MaxPageItems)
}

// Page returns what the query selects of some incidents, which it leaves as they are.
func (q *IncidentQuery) Page(incidents []Incident) IncidentPage {
	page := IncidentPage{Items: []Incident{}}
	for _, i := range incidents {
		if (q.Tenant == "" || q.Tenant == i.Tenant) && (q.Node == "" || q.Node == i.Node) && (q.State == "" || q.State == i.State) &&
			(q.Open == nil || *q.Open == i.Open()) && (q.After == "" || i.Place() < q.After) {
			page.Items = append(page.Items, i)
		}
	}
	slices.SortFunc(page.Items, func(a, b Incident) int { return strings.Compare(b.Place(), a.Place()) })
	if size := q.Size(); len(page.Items) > size {
		page.Items, page.Next = page.Items[:size], page.Items[size-1].Place()
	}
	return page
}

// Incidents returns a page of incidents.
func (c *Client) Incidents(ctx context.Context, q IncidentQuery) (*IncidentPage, error) {
	query := url.Values{"tenant": {q.Tenant}, "node": {q.Node}, "state": {string(q.State)}, "after": {q.After}, "limit": {strconv.Itoa(q.Limit)}}
	if q.Open != nil {
		query.Set("open", strconv.FormatBool(*q.Open))
	}
	return fetch[IncidentPage](ctx, c, call{method: http.MethodGet, path: "/v1/incidents", query: query})
}

// Incident returns one incident.
func (c *Client) Incident(ctx context.Context, id string) (*Incident, error) {
	return fetch[Incident](ctx, c, call{method: http.MethodGet, path: "/v1/incidents/" + url.PathEscape(id)})
}
