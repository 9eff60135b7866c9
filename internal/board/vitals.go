package board

// Vitals is the evidence by which a node judges its tenants' releases.
type Vitals struct{ _ uint64 }

// Pulse counts the requests of one release in one worker.
type Pulse struct{}
