package wire

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
)

// Feed returns a page of the change log.
func (c *Client) Feed(ctx context.Context, request FeedRequest) (*Feed, error) {
	query := url.Values{
		"node": {request.Node}, "stage": {strconv.Itoa(request.Stage)}, "format": {strconv.Itoa(FeedFormat)},
		"log": {request.Log}, "after": {strconv.FormatUint(request.After, 10)},
		"wait": {request.Wait.String()}, "brief": {strconv.FormatBool(request.Brief)}, "mandates": {request.Mandates},
	}
	if request.Standby != 0 {
		query.Set("standby", strconv.FormatInt(int64(request.Standby), 10))
	}
	feed, err := fetch[Feed](ctx, c, call{method: http.MethodGet, path: "/v1/feed", query: query, hold: request.Wait})
	if err != nil {
		return nil, err
	}
	return feed, feed.bringUpToDate()
}

// bringUpToDate gives a page of an earlier format the meaning that it has in this one.
func (f *Feed) bringUpToDate() error {
	switch {
	case f.Format < 1 || f.Format > FeedFormat:
		return fmt.Errorf("control sends its feed in format %d, and this release reads up to format %d; upgrade this node", f.Format, FeedFormat)
	case f.Format == 1 && len(f.Entries) > 0:
		f.Next = f.Entries[len(f.Entries)-1].Seq
	case f.Format == 1:
		f.Next = f.Head
	}
	return nil
}

// Lookup returns tenants out of turn.
func (c *Client) Lookup(ctx context.Context, lookup Lookup) (*LookupResult, error) {
	result, err := fetch[LookupResult](ctx, c, call{method: http.MethodPost, path: "/v1/feed/lookup", body: lookup})
	if err != nil {
		return nil, err
	}
	return result, result.bringUpToDate()
}

// Report tells control how far a node has come.
func (c *Client) Report(ctx context.Context, node string, report Report) error {
	return c.do(ctx, call{method: http.MethodPut, path: "/v1/nodes/" + url.PathEscape(node) + "/report", body: report}, nil)
}
