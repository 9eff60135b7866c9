package board

// Breakers holds the features that are switched off.
type Breakers struct{}
