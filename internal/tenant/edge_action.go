package tenant

// EdgeAction is a script that rules can run.
type EdgeAction struct {
	Code     string          `json:"code,omitempty" aka:"script,source,js,javascript,inline" doc:"The JavaScript, which declares handler(event)."`
	File     string          `json:"file,omitempty" short:"true" into:"code" aka:"path" doc:"The file that holds the script, in place of code."`
	OnError  string          `json:"on_error,omitempty" aka:"on_failure,failure" oneof:"continue,fail" doc:"What a failed run does to its request. Default: continue."`
	Hooks    []string        `json:"hooks,omitzero" aka:"hook,hook_point,on,phase" oneof:"request,response" doc:"When the handler runs. Default: request."`
	Timeout  Duration        `json:"timeout,omitempty" range:"1ms,200ms" doc:"The processor time of one run. Default: 25ms."`
	Versions []ActionVersion `json:"versions,omitzero" aka:"canary" noun:"a version" doc:"Other scripts, for requests with a header. The first that fits replaces the default."`
}

// ActionVersion is a script that replaces its action's own, for the requests that have a header.
type ActionVersion struct {
	Name   string `json:"name,omitempty" doc:"The version's name in logs. Default: its number in the list, from 1."`
	Header string `json:"header" doc:"The request header that chooses this version."`
	Value  string `json:"value,omitempty" doc:"The value that the header must have. Default: any."`
	Code   string `json:"code,omitempty" aka:"script,source,js,javascript,inline" doc:"The JavaScript, which declares handler(event)."`
	File   string `json:"file,omitempty" into:"code" aka:"path" doc:"The file that holds the script, in place of code."`
}

// Value is an entry of the data that a tenant's scripts may read.
type Value struct {
	Value string `json:"value,omitempty" short:"true" large:"true" doc:"The text. A number or a truth value is taken as it is written."`
	File  string `json:"file,omitempty" into:"value" aka:"path" doc:"The file that holds the text, in place of value."`
}

// Secret is a Value that only scripts may see.
type Secret struct {
	Value string `json:"value,omitempty" short:"true" secret:"true" aka:"secret" doc:"The secret, as text."`
	File  string `json:"file,omitempty" into:"value" aka:"path,secret_file" doc:"The file that holds the secret, in place of value."`
}
