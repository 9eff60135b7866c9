package edge

import (
	"fmt"

	"github.com/bulkhead/bulkhead/internal/edge/message"
	"github.com/bulkhead/bulkhead/internal/edge/signed"
	"github.com/bulkhead/bulkhead/internal/image/fb"
)

var (
	badSignatures = [...]*message.Failure{
		signed.Missing:  message.Refusal(message.Forbidden, "the URL is not signed"),
		signed.Repeated: message.Refusal(message.Forbidden, "a signing parameter is repeated"),
		signed.Wrong:    message.Refusal(message.Forbidden, "the signature or its key is not valid"),
		signed.Expired:  message.Refusal(message.Forbidden, "the signed URL has expired"),
		signed.Valid:    nil,
	}
	errSigningOff = message.Refusal(message.SwitchedOff, "signatures cannot be checked just now")
)

// unsigned is scratch space for a request less its signing parameters.
type unsigned struct {
	bare       message.Request
	bareHeader message.Header
}

// checkSignature leaves c.request without the signing parameters, so that neither the
// cache nor the origin sees them.
func (c *call) checkSignature() *message.Failure {
	if c.plan.signing == nil {
		return nil
	}
	var verdict signed.Verdict
	if c.server.ruleBreaker.Run(&c.tenant.packed, func() error { verdict = c.unsign(); return nil }) != nil {
		return errSigningOff
	}
	return badSignatures[verdict]
}

func (c *call) unsign() signed.Verdict {
	subject := c.subject()
	var check signed.Check
	mark := len(c.text)
	c.text = check.Begin(c.plan.signing, c.text, c.request.Target)
	target, header := c.text[mark:len(c.text):len(c.text)], c.bareHeader[:0]
	for _, field := range c.request.Header {
		var stays bool
		if field.Value, stays = check.Field(&c.text, field.Name, field.Value); stays {
			header = append(header, field)
		}
	}
	c.bare, c.bareHeader = *c.request, header
	c.bare.Target, c.bare.Header, c.request = target, header, &c.bare
	// A redirect may lead to the same signed URL, but a rewrite must not bring them back.
	if c.ruleRun.Ending() == nil {
		subject.SetTarget(target)
	}
	return check.End(c.host, c.start)
}

// tasteSigning tries the settings of each route and each rule.
func (s *Server) tasteSigning(t *Tenant, step func()) error {
	img := &t.image.Tenant
	if img.SigningKeysLength() == 0 {
		return nil
	}
	for _, settings := range settingsOf(t.image, (*fb.Route).Signing, (*fb.Rule).Signing) {
		policy, err := signed.NewPolicy(img, settings)
		if err == nil {
			err = policy.Taste()
		}
		if err != nil {
			return fmt.Errorf("signed_urls: %w", err)
		}
		step()
	}
	return nil
}
