package board

// Platform says which versions of the platform's data workers use, and how they fare.
type Platform struct{}
