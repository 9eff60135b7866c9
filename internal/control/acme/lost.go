package acme

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	rfc "github.com/mholt/acmez/v3/acme"
	"golang.org/x/sync/errgroup"
)

const (
	// A search reads up to maxOrderPages of the account's list, and then its last maxOrdersRead orders.
	maxOrderPages = 4096
	maxOrdersRead = 1024
	searchTimeout = time.Minute
	searchers     = 8
)

// lostOrders is what the last search of the account's orders found.
type lostOrders struct {
	mutex sync.Mutex
	began time.Time
	// open holds, by host, the URL of an order that has not been finalized.
	open map[string]string
	// closed holds the URLs of the others, which need not be read again.
	closed map[string]bool
}

// FindOrder returns the URL of an open order for a host that was placed before a time, or "".
// It is for an order whose answer never came. A CA that lists no orders, as Let's Encrypt
// does not, is relied on to give the same order again. Calls that coincide share a search.
func (c *Client) FindOrder(host string, before time.Time) (string, error) {
	account, err := c.signIn()
	if err != nil || account.Orders == "" {
		return "", err
	}
	lost := &c.lost
	lost.mutex.Lock()
	defer lost.mutex.Unlock()
	if lost.began.Before(before) {
		ctx, cancel := context.WithTimeout(c.life, searchTimeout)
		defer cancel()
		// A list that is refused, or too slow, must not stop orders for good.
		if err := c.search(ctx, account.Orders); err != nil && (AsFailure(err).Cause == Outage || c.life.Err() != nil) {
			lost.began = time.Time{}
			return "", err
		}
	}
	url := lost.open[host]
	delete(lost.open, host)
	return url, nil
}

var nextLink = regexp.MustCompile(`<([^>]+)>\s*;\s*rel="?next"?`)

func (c *Client) search(ctx context.Context, page string) error {
	lost, known := &c.lost, c.lost.closed
	lost.began, lost.open, lost.closed = time.Now(), map[string]string{}, map[string]bool{}
	var urls []string
	for pages := 0; page != "" && pages < maxOrderPages; pages++ {
		a, err := (&Order{client: c, state: rfc.Order{Location: page}}).refresh(ctx)
		if err != nil {
			return err
		}
		var list struct{ Orders []string }
		_ = json.Unmarshal(a.body, &list) // a page of another shape has no orders
		urls = append(urls, list.Orders...)
		urls, page = urls[max(0, len(urls)-maxOrdersRead):], ""
		if link := nextLink.FindStringSubmatch(strings.Join(a.header.Values("Link"), ",")); link != nil {
			page = link[1]
		}
	}
	var (
		group errgroup.Group
		found sync.Mutex
	)
	group.SetLimit(searchers)
	for _, url := range slices.Backward(urls) {
		group.Go(func() (err error) {
			o := &Order{client: c, state: rfc.Order{Location: url}}
			if !known[url] {
				if _, err = o.refresh(ctx); err != nil {
					return err
				}
			}
			found.Lock()
			defer found.Unlock()
			if status := o.state.Status; (status == rfc.StatusPending || status == rfc.StatusReady) && len(o.state.Identifiers) == 1 {
				lost.open[o.state.Identifiers[0].Value] = url
			} else {
				lost.closed[url] = true
			}
			return nil
		})
	}
	return group.Wait()
}
