package tenant

// ErrorPage is what clients see in place of an error.
type ErrorPage struct {
	Body string `json:"body,omitempty" doc:"The page."`
}
