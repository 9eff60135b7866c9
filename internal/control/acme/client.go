package acme

import (
	"context"
	"crypto"
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	rfc "github.com/mholt/acmez/v3/acme"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	userAgent        = "bulkhead"
	directoryTimeout = 5 * time.Second
	// adviceRetry is the pause after a CA has failed to give a renewal window.
	adviceRetry = 10 * time.Minute
	// letsEncryptPace is in requests a second, and under the lowest that the CA allows for any that is used.
	letsEncryptPace = 15
)

// Client is an account at one CA. It is safe for concurrent use, and sends nothing until it is used.
type Client struct {
	Issuer
	// Name is how messages name the CA.
	Name string

	key     func(context.Context) ([]byte, error)
	http    *http.Client
	library *rfc.Client
	pace    *rate.Limiter
	// requests is for each call by the account, and validations for each challenge.
	requests, validations gate
	sides                 sides

	// life bounds the requests that callers share.
	life      context.Context
	shared    singleflight.Group
	directory atomic.Pointer[rfc.Directory]
	account   atomic.Pointer[rfc.Account]
	lost      lostOrders
}

// NewClient returns a client that works until ctx ends. key returns the account's key, which
// NewKey made. It must be the same each time, and on disk before it is returned.
func NewClient(ctx context.Context, issuer Issuer, key func(context.Context) ([]byte, error)) *Client {
	c := &Client{Issuer: issuer, Name: "the CA", key: key, life: ctx, pace: rate.NewLimiter(rate.Inf, 0)}
	c.requests, c.validations = newGate(8, 250*time.Millisecond), newGate(12, 400*time.Millisecond)
	if u, err := url.Parse(issuer.Directory); err == nil {
		c.Name += " at " + u.Host
		if strings.HasSuffix(u.Hostname(), ".api.letsencrypt.org") {
			c.pace = rate.NewLimiter(letsEncryptPace, letsEncryptPace/2)
		}
	}
	c.http = &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: issuer.Roots}, ForceAttemptHTTP2: true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: directoryTimeout, PingTimeout: requestTimeout},
		MaxIdleConnsPerHost: idleConns, IdleConnTimeout: 4 * time.Second, MaxResponseHeaderBytes: 64 << 10, TLSHandshakeTimeout: requestTimeout,
	}}
	// Orders are polled here, not by the library.
	c.library = &rfc.Client{Directory: issuer.Directory, HTTPClient: &http.Client{Transport: relay{c}}, UserAgent: userAgent, PollTimeout: -1}
	context.AfterFunc(ctx, c.http.CloseIdleConnections)
	return c
}

func (c *Client) readDirectory() error {
	_, err, _ := c.shared.Do("directory", func() (any, error) {
		ctx, cancel := context.WithTimeout(c.life, directoryTimeout)
		defer cancel()
		directory := new(rfc.Directory)
		if _, err := c.get(ctx, c.Directory, directory); err != nil {
			return nil, err
		}
		if directory.NewNonce == "" || directory.NewAccount == "" || directory.NewOrder == "" {
			return nil, fail(Outage, "%s has no ACME directory at that URL; correct it", c.Name)
		}
		c.directory.Store(directory)
		return nil, nil
	})
	return err
}

// signIn returns the account, which it finds by its key or else creates.
func (c *Client) signIn() (rfc.Account, error) {
	if account := c.account.Load(); account != nil {
		return *account, nil
	}
	account, err, _ := c.shared.Do("account", func() (any, error) { return c.register(c.life) })
	if err != nil {
		f := *AsFailure(err)
		if f.Unsure = false; f.Cause != AccountLimited {
			f.Cause = Outage
		}
		return rfc.Account{}, &f
	}
	return account.(rfc.Account), nil
}

func (c *Client) register(ctx context.Context) (account rfc.Account, err error) {
	if err := c.readDirectory(); err != nil {
		return account, err
	}
	var signer crypto.Signer
	key, err := c.key(ctx)
	if err == nil {
		signer, err = parseKey(key)
	}
	if err != nil {
		return account, fail(Outage, "cannot read the key of the account with %s: %v", c.Name, err)
	}
	wanted := rfc.Account{PrivateKey: signer, TermsOfServiceAgreed: true}
	if c.Email != "" {
		wanted.Contact = []string{"mailto:" + c.Email}
	}
	// A binding may be good for one use only, so an account that exists is not bound again.
	_, err = c.call(ctx, "", func(ctx context.Context) (err error) {
		account, err = c.library.GetAccount(ctx, rfc.Account{PrivateKey: signer})
		return err
	})
	if err != nil && AsFailure(err).status/100 == 4 && AsFailure(err).Cause != AccountLimited {
		account, err = c.create(ctx, wanted)
	}
	if err != nil {
		return account, err
	}
	if wanted.Location = account.Location; len(account.Contact) > 0 && c.Email != "" && !slices.Equal(account.Contact, wanted.Contact) {
		_, _ = c.call(ctx, "", func(ctx context.Context) error { // The account works with the old contact too.
			_, err := c.library.UpdateAccount(ctx, wanted)
			return err
		})
	}
	c.account.Store(&account)
	return account, nil
}

func (c *Client) create(ctx context.Context, account rfc.Account) (rfc.Account, error) {
	if meta := c.directory.Load().Meta; meta != nil && meta.ExternalAccountRequired && c.KeyID == "" {
		return account, fail(Outage, "%s needs an external account binding; give control the eab-kid and eab-key that the CA issued", c.Name)
	}
	_, err := c.call(ctx, "", func(ctx context.Context) (err error) {
		if c.KeyID != "" {
			binding := rfc.EAB{KeyID: c.KeyID, MACKey: base64.RawURLEncoding.EncodeToString(c.MACKey)}
			if err := account.SetExternalAccountBinding(ctx, c.library, binding); err != nil {
				return err
			}
		}
		account, err = c.library.NewAccount(ctx, account)
		return err
	})
	if err != nil && AsFailure(err).Cause == Refused {
		return account, fail(Outage, "no account: %v; check control's email and external account binding", err)
	}
	return account, err
}

// signed is call for a request by the account.
func (c *Client) signed(ctx context.Context, host string, do func(context.Context, rfc.Account) error) (a answer, err error) {
	for range 2 { // A CA that has lost the account is asked for a new one.
		var account rfc.Account
		if account, err = c.signIn(); err != nil {
			return a, err
		}
		a, err = c.call(ctx, host, func(ctx context.Context) error {
			defer c.requests.enter(ctx)()
			return do(ctx, account)
		})
		if err == nil || AsFailure(err).kind != rfc.ProblemTypeAccountDoesNotExist {
			break
		}
	}
	return a, err
}

// Advice is what a CA says of a certificate's renewal (RFC 9773).
type Advice struct {
	// Window is zero where the CA gave none.
	Window [2]time.Time
	// AskAgain is zero where the CA has neither named a time nor failed.
	AskAgain time.Time
}

// Advise asks when to renew the certificate with an ID. A CA that cannot say gives no window.
func (c *Client) Advise(ctx context.Context, id string) (advice Advice) {
	if id == "" || c.directory.Load() == nil && c.readDirectory() != nil || c.directory.Load().RenewalInfo == "" {
		return advice
	}
	var info rfc.RenewalInfo
	a, err := c.get(ctx, strings.TrimSuffix(c.directory.Load().RenewalInfo, "/")+"/"+id, &info)
	if window := info.SuggestedWindow; err == nil && info.HasWindow() && !window.End.Before(window.Start) {
		advice.Window = [2]time.Time{window.Start.UTC(), window.End.UTC()}
	}
	if advice.AskAgain = retryAfter(a.header, time.Now()); advice.AskAgain.IsZero() && err != nil && AsFailure(err).Cause == Glitch {
		advice.AskAgain = time.Now().Add(adviceRetry)
	}
	return advice
}
