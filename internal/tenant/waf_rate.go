package tenant

// Rate is how many requests may meet a firewall rule's conditions before it matches.
type Rate struct {
	Limit int       `json:"limit" range:"1,100000000" aka:"requests,threshold,max,count,rate_limit_threshold" doc:"The number of requests."`
	Per   Duration  `json:"per,omitempty" range:"1s,24h" aka:"window,period,duration,interval,in" doc:"The time in which they are counted, from the first. Default: 1m."`
	By    []RateKey `json:"by,omitzero" aka:"key,keys,group_by" noun:"a rate's key" doc:"What has a count of its own. Default: client_ip."`
}

// RateKey is something that requests are counted by. It has one of its fields.
type RateKey struct {
	Field      string `json:"field,omitempty" short:"true" oneof:"client_ip,socket_ip,country,host,path,none" doc:"A part of the request, or none to count all requests together."`
	Header     string `json:"header,omitempty" aka:"name,request_header" doc:"The name of a header."`
	Cookie     string `json:"cookie,omitempty" doc:"The name of a cookie."`
	QueryParam string `json:"query_param,omitempty" aka:"query,param,arg" doc:"The name of a query parameter."`
}
