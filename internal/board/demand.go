package board

// Demand is how serving processes ask the agent for a tenant that the store lacks.
type Demand struct{ _ uint64 }
