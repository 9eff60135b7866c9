package board

// Quotas is what the tenants that have limits use of them, over all seats.
type Quotas struct{}
