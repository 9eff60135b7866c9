package board

// Rates holds the counts of the firewall's rate limits.
type Rates struct{}
