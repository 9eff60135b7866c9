package acme

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"net/http"
	"slices"
	"time"

	rfc "github.com/mholt/acmez/v3/acme"

	"github.com/bulkhead/bulkhead/internal/pace"
)

// Polls double from firstPoll to lastPoll. Past eagerFor, they keep to the CA's Retry-After.
const (
	firstPoll = 40 * time.Millisecond
	lastPoll  = 5 * time.Second
	eagerFor  = time.Second
)

// Order is one for a single host. It belongs to one goroutine, and its errors are Failures.
type Order struct {
	client *Client
	host   string
	state  rfc.Order
}

// URL is all that Resume needs.
func (o *Order) URL() string { return o.state.Location }

// NewOrder places an order. replaces is the ID of a certificate from this CA, or empty.
func (c *Client) NewOrder(ctx context.Context, host, replaces string) (*Order, error) {
	o := &Order{client: c, host: host}
	_, err := c.signed(ctx, host, func(ctx context.Context, account rfc.Account) (err error) {
		if c.directory.Load().RenewalInfo == "" {
			replaces = ""
		}
		wanted := rfc.Order{Identifiers: []rfc.Identifier{{Type: "dns", Value: host}}, Replaces: replaces, Profile: c.Profile}
		defer c.sides.enter(aboutOrders)()
		o.state, err = c.library.NewOrder(ctx, account, wanted)
		return err
	})
	if err == nil && o.URL() == "" {
		return nil, fail(Refused, "%s gave the order no URL", c.Name)
	}
	if err == nil {
		return o, nil
	}
	// CAs differ in how they say that they do not know a certificate, or have replaced it.
	if f := AsFailure(err); replaces != "" && (f.Cause == Refused || f.Cause == Glitch && f.status == http.StatusInternalServerError) {
		return c.NewOrder(ctx, host, "")
	}
	return nil, err
}

// Resume takes up an order.
func (c *Client) Resume(ctx context.Context, host, url string) (*Order, error) {
	o := &Order{client: c, host: host, state: rfc.Order{Location: url}}
	_, err := o.refresh(ctx)
	return o, err
}

func (o *Order) refresh(ctx context.Context) (answer, error) {
	return o.client.signed(ctx, "", func(ctx context.Context, account rfc.Account) (err error) {
		defer o.client.sides.enter(aboutOrders)()
		o.state, err = o.client.library.GetOrder(ctx, account, o.state)
		return err
	})
}

// Proof is what a CA wants to see of a host.
type Proof struct {
	// Started is the type of the challenge that the CA is validating, or empty.
	Started string
	offered []rfc.Challenge
	url     string
}

// Challenge is one way to give a Proof.
type Challenge struct {
	Type, Token string
	// Answer is the key authorization or, for DNS01, the TXT record's value.
	Answer string
}

// Challenge returns that of a type, if the CA offers it.
func (p *Proof) Challenge(kind string) (Challenge, bool) {
	for _, offer := range p.offered {
		if offer.Type == kind && kind == DNS01 {
			return Challenge{Type: kind, Token: offer.Token, Answer: offer.DNS01KeyAuthorization()}, true
		} else if offer.Type == kind {
			return Challenge{Type: kind, Token: offer.Token, Answer: offer.KeyAuthorization}, true
		}
	}
	return Challenge{}, false
}

// Proof returns nil where the CA needs none.
func (o *Order) Proof(ctx context.Context) (*Proof, error) {
	if o.state.Status != rfc.StatusPending && o.state.Status != rfc.StatusInvalid || len(o.state.Authorizations) == 0 {
		return nil, nil
	}
	proof, _, err := o.readProof(ctx, o.state.Authorizations[0])
	if o.state.Status == rfc.StatusInvalid {
		return nil, err
	}
	return proof, err
}

func (o *Order) readProof(ctx context.Context, url string) (*Proof, answer, error) {
	var authorization rfc.Authorization
	a, err := o.client.signed(ctx, "", func(ctx context.Context, account rfc.Account) (err error) {
		defer o.client.sides.enter(aboutProofs)()
		authorization, err = o.client.library.GetAuthorization(ctx, account, url)
		return err
	})
	if err != nil || authorization.Status == rfc.StatusValid {
		return nil, a, err
	}
	proof := &Proof{offered: authorization.Challenges, url: url}
	for _, challenge := range proof.offered {
		switch {
		case challenge.Error != nil && challenge.Error.Type == rfc.ProblemTypeCAA:
			return nil, a, fail(Refused, "%s refused (%s); allow it in the domain's CAA records", o.client.Name, describe(challenge.Error))
		case challenge.Status == rfc.StatusInvalid:
			return nil, a, fail(Unproved, "%s could not validate %s by %s (%s)", o.client.Name, o.host, challenge.Type, describe(challenge.Error))
		case challenge.Status == rfc.StatusProcessing:
			proof.Started = challenge.Type
		}
	}
	if authorization.Status != rfc.StatusPending && authorization.Status != rfc.StatusProcessing {
		return nil, a, fail(Refused, "the authorization at %s is %s", o.client.Name, cmp.Or(authorization.Status, "not valid"))
	}
	return proof, a, nil
}

// Prove has the CA validate a challenge that is being answered, and waits for its verdict.
func (o *Order) Prove(ctx context.Context, proof *Proof, kind string) error {
	if proof.Started == "" {
		defer o.client.validations.enter(ctx)()
		i := slices.IndexFunc(proof.offered, func(offer rfc.Challenge) bool { return offer.Type == kind })
		_, err := o.client.signed(ctx, o.host, func(ctx context.Context, account rfc.Account) error {
			_, err := o.client.library.InitiateChallenge(ctx, account, proof.offered[i])
			return err
		})
		if err != nil && AsFailure(err).Cause != Refused {
			return err
		}
		// A CA refuses a second start, which is harmless: another process made the first.
		if err != nil {
			if again, _, failed := o.readProof(ctx, proof.url); again == nil {
				return failed
			} else if again.Started == "" {
				return err
			}
		}
	}
	return o.poll(ctx, func() (bool, answer, error) {
		pending, a, err := o.readProof(ctx, proof.url)
		return pending == nil, a, err
	})
}

// poll calls look until it is done or fails.
func (o *Order) poll(ctx context.Context, look func() (done bool, _ answer, _ error)) error {
	start := time.Now()
	for pause, wait := firstPoll, firstPoll; ; {
		if !pace.Sleep(ctx, wait) {
			return fail(Glitch, "%s is taking too long over the order", o.client.Name)
		}
		done, a, err := look()
		if done || err != nil {
			return err
		}
		pause = min(2*pause, lastPoll)
		if wait = pause; time.Since(start) > eagerFor {
			wait = max(pause, time.Until(retryAfter(a.header, time.Now())))
		}
	}
}

// await polls the order until it has left a status.
func (o *Order) await(ctx context.Context, status string) error {
	if o.state.Status != status {
		return nil
	}
	return o.poll(ctx, func() (bool, answer, error) {
		a, err := o.refresh(ctx)
		return o.state.Status != status, a, err
	})
}

// Finish has the CA certify a key that NewKey made, once the host is proved. The key must
// be the same each time for one order.
func (o *Order) Finish(ctx context.Context, key []byte) (*Certificate, error) {
	signer, err := parseKey(key)
	if err != nil {
		return nil, fail(Refused, "the order's key is lost")
	}
	if err := o.await(ctx, rfc.StatusPending); err != nil {
		return nil, err
	}
	if o.state.Status == rfc.StatusReady {
		request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{o.host}}, signer)
		if err != nil {
			return nil, fail(Refused, "cannot make a certificate request: %v", err)
		}
		_, err = o.client.signed(ctx, o.host, func(ctx context.Context, account rfc.Account) (err error) {
			if o.state, err = o.client.library.FinalizeOrder(ctx, account, o.state, request); o.state.Status != rfc.StatusReady {
				return nil
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if err := o.await(ctx, rfc.StatusProcessing); err != nil {
		return nil, err
	}
	if o.state.Status != rfc.StatusValid {
		return nil, fail(Refused, "%s ended the order (%s)", o.client.Name, describe(o.state.Error))
	}
	a, err := o.client.signed(ctx, "", func(ctx context.Context, account rfc.Account) error {
		_, err := o.client.library.GetCertificateChain(ctx, account, o.state.Certificate)
		return err
	})
	if err != nil && a.status != http.StatusOK { // The library is strict about the media type.
		return nil, err
	}
	certificate, err := readChain(a.body, key, o.host, time.Now())
	if err != nil {
		return nil, fail(Refused, "%s sent a certificate that cannot be used: %v", o.client.Name, err)
	}
	return certificate, nil
}
