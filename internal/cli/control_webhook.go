package cli

import (
	"errors"
	"net/url"
	"os"
)

// These take the webhook to the control process, which alone is given Bulkhead's variables.
const (
	webhookVariable       = "BULKHEAD_WEBHOOK"
	webhookSecretVariable = "BULKHEAD_WEBHOOK_SECRET" //nolint:gosec // It is a name.
)

// webhookFlags hold secrets, so they are not among the settings that every child can read.
type webhookFlags struct {
	Webhook       []string `json:"-" sep:"none" placeholder:"URL" help:"Where to POST incidents and certificate events as JSON. Give one that holds a secret as BULKHEAD_WEBHOOK."`
	WebhookSecret string   `json:"-" placeholder:"TEXT" help:"Signs each POST, in X-Bulkhead-Signature. Best given as BULKHEAD_WEBHOOK_SECRET."`
}

// adopt checks the flags, and puts them where control looks for them.
func (w *webhookFlags) adopt() error {
	switch {
	case len(w.Webhook) > 1:
		return errors.New("--webhook is given more than once; give one URL, whose receiver can pass events on")
	case len(w.Webhook) == 0 || w.Webhook[0] == "":
		if w.WebhookSecret != "" {
			return errors.New("--webhook-secret has nothing to sign; give --webhook too")
		}
		return os.Unsetenv(webhookVariable)
	}
	if u, err := url.Parse(w.Webhook[0]); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("--webhook is not an http or https URL; write one such as https://hooks.example.com/bulkhead")
	}
	return errors.Join(os.Setenv(webhookVariable, w.Webhook[0]), os.Setenv(webhookSecretVariable, w.WebhookSecret))
}
