package tenant

// WAF is a firewall policy: a tenant's, or what a route changes of it.
type WAF struct {
	Enabled       *bool          `json:"enabled,omitempty" short:"true" doc:"Set to false to turn the firewall off."`
	Mode          string         `json:"mode,omitempty" oneof:"prevent,detect" doc:"prevent acts on verdicts, and detect only logs them. Default: prevent."`
	OnError       string         `json:"on_error,omitempty" aka:"on_failure,fail" oneof:"refuse,allow" doc:"What becomes of a request that the firewall fails to judge. Default: refuse, or allow in detect mode."`
	Rules         []WAFRule      `json:"rules,omitzero" aka:"custom_rules,custom" noun:"a firewall rule" doc:"Custom rules, which run first. A route's come before the tenant's."`
	Reputation    string         `json:"reputation,omitempty" aka:"ip_reputation" oneof:"block,log,redirect,challenge,none" doc:"What is done to an address on the platform's reputation list. Default: none."`
	Bots          *BotActions    `json:"bots,omitempty" aka:"bot,bot_manager" noun:"bot settings" doc:"What is done to each class of bot: true, which blocks the bad ones, or settings."`
	Managed       *Managed       `json:"managed,omitempty" aka:"managed_rules,crs" noun:"managed rule settings" doc:"The managed rules: owasp, none, or settings."`
	BlockResponse *BlockResponse `json:"block_response,omitempty" aka:"block,response,custom_block_response" noun:"a block response" doc:"What a blocked client gets. Default: 403."`
	Redirect      string         `json:"redirect,omitempty" aka:"redirect_url" doc:"The URL to which the redirect action sends a client. It may have variables."`
	Challenge     *Challenge     `json:"challenge,omitempty" aka:"js_challenge" noun:"challenge settings" doc:"The settings of the challenge action."`
}

// WAFRule is one of a firewall's custom rules.
type WAFRule struct {
	Name     string      `json:"name,omitempty" doc:"The rule's name in logs and in explain. Default: its number in the list, from 1."`
	Priority *int        `json:"priority,omitempty" range:"0,1000000" aka:"order" doc:"Rules run from the lowest number up. Default: after those that have one, in the order of the list."`
	Enabled  *bool       `json:"enabled,omitempty" doc:"Set to false to skip the rule."`
	When     []Condition `json:"when,omitzero" aka:"if,conditions,match" noun:"a condition" doc:"The conditions, all of which must hold. Default: always."`
	Rate     *Rate       `json:"rate,omitempty" aka:"rate_limit" noun:"a rate" doc:"Makes the rule match only the requests beyond this rate."`
	Do       string      `json:"do" aka:"action,then" oneof:"allow,block,log,redirect,challenge" doc:"What is done to a request that matches."`
	Status   int         `json:"status,omitempty" range:"200,599" aka:"code" doc:"The status with which this rule blocks, such as 429. Default: that of block_response."`
	Redirect string      `json:"redirect,omitempty" aka:"to,url,redirect_url" doc:"Where this rule redirects to. Default: the policy's redirect."`
}

// BotActions is what a firewall does to each class of bot.
type BotActions struct {
	Enabled *bool  `json:"enabled,omitempty" short:"true" doc:"Set to false to treat bots as any other client."`
	Good    string `json:"good,omitempty" oneof:"allow,block,log,redirect,challenge,none" doc:"For a known bot at one of its own addresses. Default: none."`
	Bad     string `json:"bad,omitempty" oneof:"allow,block,log,redirect,challenge,none" doc:"For attack tools, and for clients that pose as a good bot. Default: block."`
	Unknown string `json:"unknown,omitempty" oneof:"allow,block,log,redirect,challenge,none" doc:"For other programs. Default: none."`
}

// BlockResponse is what a blocked client gets.
type BlockResponse struct {
	Status      int    `json:"status,omitempty" range:"200,599" aka:"code" doc:"The status. Default: 403."`
	Body        string `json:"body,omitempty" doc:"The page, with the variables of an error page. Default: the tenant's error page for the status."`
	File        string `json:"file,omitempty" into:"body" doc:"The file that holds the page, in place of body."`
	ContentType string `json:"content_type,omitempty" aka:"type" doc:"The page's Content-Type. Default: JSON for a JSON object, and otherwise HTML."`
}

// Challenge is how browsers are challenged.
type Challenge struct {
	Lifetime   Duration `json:"lifetime,omitempty" range:"1m,24h" aka:"ttl,expiry,expiration" doc:"How long a browser that has passed is left alone. Default: 30m."`
	Difficulty int      `json:"difficulty,omitempty" range:"8,24" aka:"bits" doc:"Each step doubles the browser's work. Default: 16."`
}
