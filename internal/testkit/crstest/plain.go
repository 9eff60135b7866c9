package crstest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/experimental"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types"
)

// Suite is the settings that the regression cases assume, beside paranoia level 4.
const Suite = `
SecRuleEngine DetectionOnly
SecAction "id:900005,phase:1,nolog,pass,setvar:tx.crs_validate_utf8_encoding=1,setvar:tx.arg_name_length=100,setvar:tx.arg_length=400,\
setvar:tx.total_arg_length=64000,setvar:tx.max_num_args=255,setvar:tx.max_file_size=64100,setvar:tx.combined_file_sizes=65535"
`

// Plain is Coraza with its recommended settings and the Core Rule Set. It blocks, logs in every
// phase, and keeps no audit log.
type Plain struct {
	waf      coraza.WAF
	paranoia int
}

// NewPlain compiles the rules. The settings, such as Suite, come once the rules have set their defaults.
func NewPlain(paranoia int, settings string) (*Plain, error) {
	waf, err := coraza.NewWAF(coraza.NewWAFConfig().WithRootFS(coreruleset.FS).WithDirectives(fmt.Sprintf(`
Include @coraza.conf-recommended
SecRuleEngine On
SecAuditEngine Off
SecResponseBodyMimeType text/plain text/html text/xml application/json
Include @crs-setup.conf.example
SecDefaultAction "phase:3,log,auditlog,pass"
SecDefaultAction "phase:4,log,auditlog,pass"
SecDefaultAction "phase:5,log,auditlog,pass"
SecAction "id:900000,phase:1,nolog,pass,setvar:tx.blocking_paranoia_level=%d"
Include @owasp_crs/REQUEST-901-*.conf
%s
Include @owasp_crs/REQUEST-905-*.conf
Include @owasp_crs/REQUEST-9[1-9]*.conf
Include @owasp_crs/RESPONSE-*.conf`, paranoia, settings)))
	if err != nil {
		return nil, err
	}
	// That drops it from Coraza's cache, so that the next one is compiled afresh. It still works.
	return &Plain{waf, paranoia}, waf.(experimental.WAFCloser).Close()
}

// Response is an origin's answer.
type Response struct {
	Status int
	Header [][2]string
	Body   []byte
}

// Reflect returns what the suite's origin answers. At /reflect, that is what the request's body describes.
func Reflect(r *Request) *Response {
	var asked struct {
		Status            int
		Headers           map[string]string
		Body, EncodedBody string
	}
	if strings.HasPrefix(r.Target, "/reflect") && json.Unmarshal(r.Body, &asked) != nil {
		return &Response{Status: 400}
	}
	answer := &Response{Status: cmp.Or(asked.Status, 200), Body: []byte(asked.Body)}
	if asked.EncodedBody != "" {
		answer.Body, _ = base64.StdEncoding.DecodeString(asked.EncodedBody)
	}
	for name, value := range asked.Headers {
		answer.Header = append(answer.Header, [2]string{name, value})
	}
	if _, ok := (&Request{Header: answer.Header}).Get("Content-Type"); !ok {
		answer.Header = append(answer.Header, [2]string{"Content-Type", "text/plain"})
	}
	return answer
}

// Result is what Coraza made of a request.
type Result struct {
	Blocked bool
	// Score is the request's anomaly score.
	Score int
	// Rules has the ids of the rules that logged, in order.
	Rules   []int
	matched []types.MatchedRule
}

// Log returns what they logged.
func (r Result) Log() string {
	var log strings.Builder
	for _, m := range r.matched {
		log.WriteString(m.ErrorLog() + "\n")
	}
	return log.String()
}

// Client is the address that Inspect's requests come from.
const Client = "127.0.0.1"

// Inspect puts a request through the rules, and then the response unless that is nil.
func (p *Plain) Inspect(r *Request, response *Response) (result Result, err error) {
	tx := p.waf.NewTransaction()
	defer tx.Close()
	tx.ProcessConnection(Client, 49152, "", 80)
	tx.ProcessURI(r.Target, r.Method, r.Version)
	host, _ := r.Get("Host")
	tx.SetServerName(host)
	for _, field := range r.Header {
		tx.AddRequestHeader(field[0], field[1])
	}
	if tx.ProcessRequestHeaders() == nil {
		if _, _, err = tx.WriteRequestBody(r.Body); err == nil {
			_, err = tx.ProcessRequestBody()
		}
	}
	if response != nil && err == nil && !tx.IsInterrupted() {
		for _, field := range response.Header {
			tx.AddResponseHeader(field[0], field[1])
		}
		if tx.ProcessResponseHeaders(response.Status, r.Version) == nil {
			if _, _, err = tx.WriteResponseBody(response.Body); err == nil {
				_, err = tx.ProcessResponseBody()
			}
		}
	}
	tx.ProcessLogging()
	result.Blocked = tx.IsInterrupted()
	for level := range p.paranoia {
		for _, text := range tx.(plugintypes.TransactionState).Variables().TX().Get("inbound_anomaly_score_pl" + strconv.Itoa(level+1)) {
			points, _ := strconv.Atoi(text)
			result.Score += points
		}
	}
	result.matched = slices.DeleteFunc(tx.MatchedRules(), func(m types.MatchedRule) bool { return !m.(interface{ Log() bool }).Log() })
	for _, m := range result.matched {
		result.Rules = append(result.Rules, m.Rule().ID())
	}
	return result, err
}
