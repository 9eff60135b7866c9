package wire

import "time"

// The types of event.
const (
	IncidentOpened = "incident.opened"
	// IncidentNamed is for an incident that opened with no tenant, and now has one.
	IncidentNamed = "incident.named"
	IncidentEnded = "incident.ended"

	EventIssued  = "certificate.issued"
	EventRenewed = "certificate.renewed"
	// EventFailed is for an attempt that failed otherwise than the one before.
	EventFailed = "certificate.failed"
	// EventWaiting is for a domain that does not point here.
	EventWaiting = "certificate.waiting"
	// EventSummary counts those of the four above that were too many to send.
	EventSummary = "certificate.summary"
)

// Event is the body of a POST to the operator's webhook.
type Event struct {
	// ID is the same in each delivery of one event.
	ID   string    `json:"id"`
	Type string    `json:"event"`
	Time time.Time `json:"time"`
	// Text is one line, escaped for a chat service to show.
	Text     string    `json:"text"`
	Tenant   string    `json:"tenant,omitempty"`
	Incident *Incident `json:"incident,omitempty"`
	Domain   *Domain   `json:"domain,omitempty"`
}

// WebhookStatus is how the delivery of events stands.
type WebhookStatus struct {
	Pending   int `json:"pending"`
	Delivered int `json:"delivered"`
	Dropped   int `json:"dropped"`
	// Failures counts the attempts since the last that worked, and LastError says how the latest failed.
	Failures  int    `json:"failures"`
	LastError string `json:"last_error,omitempty"`
}
