package tenant

// Managed is how a firewall uses the platform's rules.
type Managed struct {
	RuleSet      string      `json:"rule_set,omitempty" short:"true" oneof:"owasp,none" doc:"Which rules. Default: owasp."`
	Do           string      `json:"do,omitempty" aka:"action" oneof:"block,log,redirect,challenge" doc:"What is done to a request whose score reaches the threshold. Default: block."`
	Paranoia     int         `json:"paranoia,omitempty" range:"1,4" aka:"paranoia_level,level,pl,blocking_paranoia_level" doc:"Each level adds stricter rules. Default: 1."`
	LogParanoia  int         `json:"log_paranoia,omitempty" range:"1,4" aka:"detection_paranoia,detection_paranoia_level" doc:"A higher level, whose rules only log. Default: the same as paranoia."`
	Threshold    int         `json:"threshold,omitempty" range:"1,10000" aka:"anomaly_threshold,score,anomaly_score,inbound_anomaly_score_threshold" doc:"The score at which a request is stopped. A critical rule adds 5. Default: 5."`
	Overrides    []Override  `json:"overrides,omitzero" aka:"rules,disable,disabled,rule_overrides" noun:"an override" doc:"Rules that are off, only log, or block at once. The last that applies wins."`
	Exclusions   []Exclusion `json:"exclusions,omitzero" aka:"exclude,exceptions,ignore" noun:"an exclusion" doc:"Fields that rules leave alone."`
	Methods      []string    `json:"methods,omitzero" aka:"allowed_methods" doc:"The methods that are allowed. The word default stands for GET, HEAD, POST, OPTIONS, PUT, PATCH and DELETE."`
	ContentTypes []string    `json:"content_types,omitzero" aka:"allowed_content_types,types" doc:"The types of body that are allowed, each with one * at most. The word default stands for those of ordinary sites and APIs."`
	Strict       bool        `json:"strict,omitempty" aka:"stock" doc:"Takes the Core Rule Set's own, narrower defaults for methods and content types."`
	BodyLimit    *Size       `json:"body_limit,omitempty" aka:"max_body,body" doc:"How much of a request's body is inspected, up to 8MiB. 0 is none. Default: 128KiB."`
	Oversize     string      `json:"oversize,omitempty" oneof:"inspect_start,block" doc:"What is done with a longer body. Default: inspect_start."`
	Responses    bool        `json:"responses,omitempty" doc:"Inspects responses too, for leaks."`
}

// Override changes what some managed rules do.
type Override struct {
	Rules []string    `json:"rules" aka:"id,ids,rule_id,group,groups,tag" doc:"Ids such as 942100, ranges such as 942100-942199, groups such as sqli, or tag:NAME."`
	Do    string      `json:"do" aka:"action,state,enabled" oneof:"off,log,block,score" doc:"off ignores the rules, log adds no score, block does not wait for the threshold, and score is what they do by themselves."`
	When  []Condition `json:"when,omitzero" aka:"if,conditions" noun:"a condition" doc:"The conditions, all of which must hold. Default: always."`
}

// Exclusion keeps managed rules off a field. With no name, it is for all of that kind.
type Exclusion struct {
	Rules      []string    `json:"rules,omitzero" aka:"id,ids,rule_id,group,groups,tag" doc:"Ids such as 942100, ranges such as 942100-942199, groups such as sqli, or tag:NAME. Default: all."`
	Field      string      `json:"field" aka:"match_variable,variable,target" oneof:"arg,query_param,post_arg,json,header,cookie,arg_name,header_name,cookie_name,response_header,path,url,body,xml,upload,response_body" doc:"The part of the request that is left alone."`
	Name       []string    `json:"name,omitzero" aka:"equals,selector,key" doc:"The field's name is one of these."`
	BeginsWith []string    `json:"begins_with,omitzero" aka:"starts_with,prefix" doc:"The field's name begins with one of these."`
	EndsWith   []string    `json:"ends_with,omitzero" aka:"suffix" doc:"The field's name ends with one of these."`
	Contains   []string    `json:"contains,omitzero" doc:"The field's name has one of these in it."`
	When       []Condition `json:"when,omitzero" aka:"if,conditions" noun:"a condition" doc:"The conditions, all of which must hold. Default: always."`
}
