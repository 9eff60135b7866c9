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
	maxOrdersRead = 2048
	searchTimeout = 2 * time.Minute
	searchers     = 8
)

// lostOrders is what the last search of the account's orders found.
type lostOrders struct {
	mutex sync.Mutex
	began time.Time
	err   error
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
		// A CA that refuses its list is taken to have none.
		if lost.err = c.search(ctx, account); lost.err != nil && AsFailure(lost.err).Cause == Refused {
			lost.err = nil
		}
	}
	url := lost.open[host]
	if delete(lost.open, host); url == "" {
		return "", lost.err
	}
	return url, nil
}

var nextLink = regexp.MustCompile(`<([^>]+)>\s*;\s*rel="?next"?`)

func (c *Client) search(ctx context.Context, account rfc.Account) error {
	lost, known := &c.lost, c.lost.closed
	lost.began, lost.open, lost.closed = time.Now(), map[string]string{}, map[string]bool{}
	page, urls := account.Orders, []string(nil)
	for pages := 0; page != "" && pages < maxOrderPages; pages++ {
		// Pages come one after another, so they do not wait behind other requests.
		a, err := c.call(ctx, "", func(ctx context.Context) error {
			defer c.sides.enter(aboutOrders)()
			_, err := c.library.GetOrder(ctx, account, rfc.Order{Location: page})
			return err
		})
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
				if _, err = o.refresh(ctx); err != nil && AsFailure(err).Cause != Refused {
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
