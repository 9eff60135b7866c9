package tenant

// Condition is a test of a request: a field, and one operator. Where the operator
// has several values, any of them may match.
type Condition struct {
	Field string `json:"field" aka:"match_variable,variable,on" oneof:"path,url,query,query_param,file_name,file_extension,header,cookie,post_arg,body,host,method,scheme,http_version,tls_version,client_ip,socket_ip,client_port,server_port,country,device,bot,bot_name,reputation,body_size" doc:"The part of the request that is tested."`
	Name  string `json:"name,omitempty" aka:"selector,key,header,cookie,param" doc:"Which header, cookie, query_param or post_arg."`

	Equals     []string `json:"equals,omitzero" aka:"equal,eq,is,in,one_of,value,values,match_values,geo_match" doc:"Holds if the value is one of these."`
	Contains   []string `json:"contains,omitzero" aka:"includes,has" doc:"Holds if the value has one of these in it."`
	BeginsWith []string `json:"begins_with,omitzero" aka:"starts_with,prefix" doc:"Holds if the value begins with one of these."`
	EndsWith   []string `json:"ends_with,omitzero" aka:"suffix" doc:"Holds if the value ends with one of these."`
	Regex      []string `json:"regex,omitzero" aka:"regexp,matches,match,pattern" doc:"Holds if one of these RE2 expressions matches somewhere in the value."`
	Wildcard   []string `json:"wildcard,omitzero" aka:"glob,like" doc:"Holds if one of these patterns, where * is any text, matches the whole value."`
	Exists     *bool    `json:"exists,omitempty" aka:"any,present" doc:"Holds if the request has the value or, with false, if it does not."`
	InCIDR     []string `json:"in_cidr,omitzero" aka:"ip_match,cidr,cidrs,in_range" doc:"Holds if the address is in one of these ranges."`
	InSet      []string `json:"in_set,omitzero" aka:"in_sets,in_list,address_set,ip_set,set" doc:"Holds if the address is in one of these address_sets."`

	LengthLessThan       *int `json:"length_less_than,omitempty" range:"0,1000000" aka:"less_than,lt,length_lt,shorter_than" doc:"Holds if the value has fewer bytes than this."`
	LengthLessOrEqual    *int `json:"length_less_or_equal,omitempty" range:"0,1000000" aka:"less_than_or_equal,length_less_than_or_equal,less_or_equal,le,lte,length_le,length_lte,max_length,length_at_most" doc:"Holds if the value has at most this many bytes."`
	LengthGreaterThan    *int `json:"length_greater_than,omitempty" range:"0,1000000" aka:"greater_than,gt,length_gt,longer_than" doc:"Holds if the value has more bytes than this."`
	LengthGreaterOrEqual *int `json:"length_greater_or_equal,omitempty" range:"0,1000000" aka:"greater_than_or_equal,length_greater_than_or_equal,greater_or_equal,ge,gte,length_ge,length_gte,min_length,length_at_least" doc:"Holds if the value has at least this many bytes."`

	LargerThan  *Size `json:"larger_than,omitempty" aka:"bigger_than,over,above,exceeds" doc:"Holds if body_size is over this, as one that is not declared always is."`
	SmallerThan *Size `json:"smaller_than,omitempty" aka:"under,below" doc:"Holds if body_size is declared, and is under this."`

	Transform []string `json:"transform,omitzero" oneof:"lowercase,uppercase,trim,remove_nulls,url_encode,url_decode" doc:"What is done to the request's value, in order, before it is tested."`
	Not       bool     `json:"not,omitempty" aka:"negate,negate_condition,invert" doc:"Inverts the result."`
}
