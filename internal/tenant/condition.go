package tenant

// Condition is a test of a request.
type Condition struct {
	Field string `json:"field" doc:"The part of the request that is tested."`
}
