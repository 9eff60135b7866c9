package tenant

// ErrorPage is what clients see in place of an error.
type ErrorPage struct {
	Status      []string `json:"status,omitzero" aka:"statuses,code,codes" doc:"Statuses such as 502, or the classes 4xx and 5xx. Default: both classes."`
	Body        string   `json:"body,omitempty" doc:"The page. It may have {status}, {reason}, {error}, {request_id}, {hostname}, {url_path} and {client_ip}."`
	File        string   `json:"file,omitempty" into:"body" doc:"The file that holds the page, in place of body."`
	ContentType string   `json:"content_type,omitempty" aka:"type" doc:"The page's Content-Type. Default: JSON for a JSON object, and otherwise HTML."`
	Origin      bool     `json:"origin,omitempty" aka:"intercept,origin_errors,replace_origin" doc:"Also replaces the bodies of origins' responses with these statuses."`
}
