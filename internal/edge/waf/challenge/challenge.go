// Package challenge asks a browser for a proof of work, and knows it again by a cookie.
//
// Nothing is stored, so any node honours a pass from any other. A pass holds for one
// tenant, host, client address and user agent, and only until its lifetime ends.
package challenge

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	_ "embed" // the script
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"net/netip"
	"time"
)

// Cookie names the cookie that holds a pass. Any name that ends so will do, which the script relies on.
const Cookie = "bulkhead_pass"

// A puzzle is its time and a code. A pass is a puzzle and a nonce, such that its SHA-256
// starts with enough zero bits.
const (
	timeSize   = 8
	puzzleSize = timeSize + 16
	passSize   = puzzleSize + 4
	// skew is how far another node's clock may be ahead.
	skew = 5 * time.Minute
	// A client has a cookie for each domain above its host, at most. Further ones are not tried.
	maxTried = 4
)

//go:embed solve.js
var script string

// Policy is the page's Content-Security-Policy, which lets only its script run.
var Policy = func() []byte {
	sum := sha256.Sum256([]byte(script))
	return fmt.Appendf(nil, "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-%s'", base64.StdEncoding.EncodeToString(sum[:]))
}()

// Terms are a firewall's.
type Terms struct {
	// Secret is the tenant's. With none, a pass holds only in the process that gave it.
	Secret   []byte
	Lifetime time.Duration
	// Difficulty is the number of zero bits, up to 32.
	Difficulty int
}

// ownSecret stands in for an empty secret, with which anyone could make puzzles.
var ownSecret = []byte(rand.Text())

// Client is whom a pass is for.
type Client struct {
	Host, UserAgent []byte
	Address         netip.Addr
}

func (t *Terms) puzzle(c *Client, issued int64) []byte {
	// An IPv6 client changes its address within its network.
	address := c.Address.Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64))
	puzzle := binary.BigEndian.AppendUint64(make([]byte, 0, timeSize+sha256.Size), uint64(issued))
	secret := t.Secret
	if len(secret) == 0 {
		secret = ownSecret
	}
	mac := hmac.New(sha256.New, secret)
	_, _ = fmt.Fprintf(mac, "challenge %d %s %s %s", issued, network, c.Host, c.UserAgent)
	return mac.Sum(puzzle)[:puzzleSize]
}

// Passed reports whether a Cookie header's value holds a pass for the client.
func (t *Terms) Passed(c *Client, cookies []byte, now time.Time) bool {
	for range maxTried {
		var found bool
		if _, cookies, found = bytes.Cut(cookies, []byte(Cookie+"=")); !found || len(cookies) < 2*passSize {
			return false
		}
		var pass [passSize]byte
		if _, err := hex.Decode(pass[:], cookies[:2*passSize]); err == nil && t.valid(c, &pass, now) {
			return true
		}
	}
	return false
}

func (t *Terms) valid(c *Client, pass *[passSize]byte, now time.Time) bool {
	issued, sum := int64(binary.BigEndian.Uint64(pass[:])), sha256.Sum256(pass[:])
	return issued > now.Add(-t.Lifetime).Unix() && issued <= now.Add(skew).Unix() &&
		bits.LeadingZeros32(binary.BigEndian.Uint32(sum[:])) >= t.Difficulty && hmac.Equal(pass[:puzzleSize], t.puzzle(c, issued))
}

// page has nothing of the request's in it.
const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>Checking your browser</title>
<style>:root { color-scheme: light dark } body { font: 1.1rem system-ui, sans-serif; margin: 20vh auto; max-width: 32rem; padding: 1rem }</style>
<h1>Checking your browser</h1>
<p id="challenge" role="status" data-cookie="%s" data-puzzle="%x" data-difficulty="%d" data-lifetime="%d">This takes a moment.</p>
<noscript><p>Turn JavaScript on, and load this page again.</p></noscript>
<script>%s</script>
</html>
`

// AppendPage appends the HTML that earns the client a pass, and then repeats its request.
func (t *Terms) AppendPage(dst []byte, c *Client, now time.Time) []byte {
	return fmt.Appendf(dst, page, Cookie, t.puzzle(c, now.Unix()), t.Difficulty, t.Lifetime/time.Second, script)
}
