package translate

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of conditions. docs/conditions.md lists them.
const (
	maxConditions       = 100 // in a rule
	maxTenantConditions = 50_000
	// maxTested bounds the values that a request keeps: fields, by name and transforms.
	maxTested          = 2000
	maxTransforms      = 8
	maxConditionName   = 256
	maxTenantVariables = 50_000
)

type matchState struct {
	conditionCount, comparandCount, variableCount int

	tested map[tested]bool
	// setNames has those of the address sets, in order. It is nil where a template may add some.
	setNames []string
	// regexps has those that are known to be good, and regexpSize is their instructions.
	regexps    map[string]bool
	regexpSize int
}

// tested is a value that conditions look at, or a step on the way to one.
type tested struct {
	part             match.Part
	name, transforms string
}

// conditions translates the list at path, such as rule_sets.site[0].when.
func (t *translation) conditions(path string, when []tenant.Condition) []*fb.ConditionT {
	if len(when) > maxConditions {
		t.fail(path, "there are %d conditions, and a rule may have %d; give one condition a list of values", len(when), maxConditions)
		return nil
	}
	if !t.count(path, &t.conditionCount, len(when), maxTenantConditions, "conditions") {
		return nil
	}
	var out []*fb.ConditionT
	for i := 0; i < len(when) && !t.exhausted(); i++ {
		if c := t.condition(tenant.IndexPath(path, i), &when[i]); c != nil {
			out = append(out, c)
		}
	}
	return out
}

// count adds to one of the tenant's totals, and reports whether that is within its limit.
// The problem is recorded once, where the limit is passed.
func (t *translation) count(path string, total *int, more, limit int, what string) bool {
	if *total <= limit && *total+more > limit {
		t.fail(path, "the tenant has over %d %s; use fewer, or split it into several tenants", limit, what)
	}
	*total += more
	return *total <= limit
}

func (t *translation) condition(path string, c *tenant.Condition) *fb.ConditionT {
	t.report(tenant.OutOfRange(path, c))
	part, known := t.conditionPart(path, c)
	op, found := t.conditionOperator(path, c)
	if !known || !found {
		return nil
	}
	t.conditionName(path, part, c.Name)
	test := comparison{path: path + "." + op.key(), part: part, operator: op.Operator, transforms: t.transforms(path, c.Transform)}
	if !t.fitsPart(&test) {
		return nil
	}
	out := &fb.ConditionT{Field: byte(part), Name: c.Name, Negate: c.Not != (op.Operator == match.Exists && !*c.Exists)}
	switch {
	case op.size != nil && part != match.BodySize:
		t.fail(test.path, "%q is for body_size; use %q, with a number of bytes", op.key(), op.Operator)
	case op.size != nil:
		out.Size = int64(*op.size)
	case op.length != nil:
		out.Length = int32(*op.length)
	}
	if part.IsClientFact() || op.Operator == match.InSet {
		t.need(image.NeedsClientFacts)
	}
	if op.values != nil {
		out.Values = t.comparands(&test, op.values)
	}
	out.Operator = byte(test.operator)
	for _, transform := range test.transforms {
		out.Transforms = append(out.Transforms, byte(transform))
	}
	t.countTested(path, out)
	t.grow(len(out.Name) + len(out.Transforms))
	return out
}

func (t *translation) countTested(path string, c *fb.ConditionT) {
	if t.tested == nil {
		t.tested = map[tested]bool{}
	} else if len(t.tested) > maxTested {
		return // it has been reported
	}
	for steps := range len(c.Transforms) + 1 {
		t.tested[tested{match.Part(c.Field), c.Name, string(c.Transforms[:steps])}] = true
	}
	if len(t.tested) > maxTested {
		t.fail(path, "the tenant's conditions look at over %d different values, counting each name and each transform; use fewer, or split it into several tenants", maxTested)
	}
}

// otherFieldNames has, by field, what Front Door and other servers call it.
const otherFieldNames = "path:url_path,uri,request_path,pathname url:request_uri,request_url query:query_string,args,search " +
	"query_param:query_parameter,query_arg,param,parameter,arg file_name:url_file_name,file file_extension:url_file_extension,extension,ext " +
	"header:request_header,headers,user_agent,referer cookie:cookies post_arg:post_args,form,post_param body:request_body " +
	"host:host_name,domain method:request_method,http_method scheme:request_scheme,protocol,request_protocol " +
	"http_version:version tls_version:ssl_protocol,tls,ssl_version client_ip:remote_address,remote_addr,remote_ip,ip,source_ip " +
	"socket_ip:socket_addr,socket_address,peer_ip client_port:remote_port server_port:port country:geo_country,geo,geo_match device:is_device,device_type " +
	"bot:bots,bot_class,bot_type reputation:ip_reputation,blocklist body_size:size,content_length,body_length,request_size"

func (t *translation) conditionPart(path string, c *tenant.Condition) (match.Part, bool) {
	if index := slices.Index(match.PartNames[:], strings.ToLower(c.Field)); index >= 0 {
		return match.Part(index), true
	}
	if c.Field == "" {
		t.fail(path, `the condition has no "field"; add one of %s`, strings.Join(match.PartNames[:], ", "))
	} else {
		t.fail(path+".field", "a condition cannot test %s; %s", tenant.Quote(c.Field), suggestName(c.Field, match.PartNames[:], otherFieldNames))
	}
	return 0, false
}

// suggestName returns the fix for a word that is none of names. others reads
// "name:other,other name:other".
func suggestName(word string, names []string, others string) string {
	plain := tenant.Plain(word)
	for entry := range strings.FieldsSeq(tenant.Plain(strings.ReplaceAll(others, " ", "\n"))) {
		if name, list, _ := strings.Cut(entry, ":"); slices.Contains(strings.Split(list, ","), plain) {
			plain = name
		}
	}
	guess := tenant.Closest(word, names)
	if index := slices.IndexFunc(names, func(name string) bool { return tenant.Plain(name) == plain }); index >= 0 {
		guess = names[index]
	}
	if guess == "" {
		return "use one of " + strings.Join(names, ", ")
	}
	return "did you mean " + tenant.Quote(guess) + "?"
}

// operation is a condition's operator, with what it compares with.
type operation struct {
	match.Operator
	values []string
	length *int
	size   *tenant.Size
}

// key returns the operator's field in a tenant file.
func (op operation) key() string {
	switch {
	case op.size == nil:
		return op.String()
	case op.Operator == match.LengthLessThan:
		return "smaller_than"
	}
	return "larger_than"
}

func (t *translation) conditionOperator(path string, c *tenant.Condition) (operation, bool) {
	given := slices.DeleteFunc([]operation{
		{match.Equals, c.Equals, nil, nil}, {match.Contains, c.Contains, nil, nil}, {match.BeginsWith, c.BeginsWith, nil, nil},
		{match.EndsWith, c.EndsWith, nil, nil}, {match.Regex, c.Regex, nil, nil}, {match.Wildcard, c.Wildcard, nil, nil}, {match.InCIDR, c.InCIDR, nil, nil},
		{match.LengthLessThan, nil, c.LengthLessThan, nil}, {match.LengthLessOrEqual, nil, c.LengthLessOrEqual, nil},
		{match.LengthGreaterThan, nil, c.LengthGreaterThan, nil}, {match.LengthGreaterOrEqual, nil, c.LengthGreaterOrEqual, nil},
		{match.InSet, c.InSet, nil, nil}, {match.LengthGreaterThan, nil, nil, c.LargerThan}, {match.LengthLessThan, nil, nil, c.SmallerThan},
	}, func(op operation) bool { return op.values == nil && op.length == nil && op.size == nil })
	if c.Exists != nil {
		given = append(given, operation{Operator: match.Exists})
	}
	switch len(given) {
	case 1:
		return given[0], true
	case 0:
		t.fail(path, "the condition has no operator with a value; add one of %s, larger_than, smaller_than", strings.Join(match.OperatorNames[:], ", "))
	default:
		t.fail(path+"."+given[1].key(), "the condition has both %q and %q; give each a condition of its own, and both must hold", given[0].key(), given[1].key())
	}
	return operation{}, false
}

func (t *translation) conditionName(path string, part match.Part, name string) {
	ofConnection := []string{"connection", "expect", "keep-alive", "te", "transfer-encoding", "proxy-authorization", "proxy-connection"}
	switch at := path + ".name"; {
	case !part.Named() && name != "":
		t.fail(at, `%s has no "name"; remove it, or test a header, cookie, query_param or post_arg`, part)
	case !part.Named():
	case name == "":
		t.fail(path, `the condition does not say which %s; add "name"`, part)
	case len(name) > maxConditionName:
		t.fail(at, "the name is over %d bytes; shorten it", maxConditionName)
	case part == match.Header && !httpguts.ValidHeaderFieldName(name):
		t.fail(at, "%s is not the name of a header; write one such as User-Agent, with no colon or space", tenant.Quote(name))
	case part == match.Header && slices.Contains(ofConnection, strings.ToLower(name)):
		t.fail(at, "the header %s ends at the edge, and conditions do not see it; test another, such as Upgrade or Content-Length", tenant.Quote(name))
	case part == match.Cookie && strings.ContainsAny(name, "=; \t\r\n"):
		t.fail(at, "%s is not the name of a cookie; write it with no space, semicolon or equals sign", tenant.Quote(name))
	}
}

func (t *translation) transforms(path string, names []string) (out []match.Transform) {
	const others = "lowercase:lower,to_lower uppercase:upper,to_upper trim:strip url_encode:encode,escape url_decode:decode,unescape"
	if len(names) > maxTransforms {
		t.fail(path+".transform", "there are %d transforms; use at most %d", len(names), maxTransforms)
		return nil
	}
	for i, name := range names {
		if index := slices.Index(match.TransformNames[:], strings.ToLower(name)); index >= 0 {
			out = append(out, match.Transform(index))
		} else {
			t.fail(tenant.IndexPath(path+".transform", i), "there is no transform %s; %s", tenant.Quote(name), suggestName(name, match.TransformNames[:], others))
		}
	}
	return out
}

// text checks text with variables, which is at path and is to go in place. It returns nil
// if it has recorded a problem. An image holds the source, for match.ParseText.
func (t *translation) text(path, source string, place match.Place) *match.Text {
	text, err := match.ParseText(source, place)
	if err != nil {
		t.fail(path, "%v", err)
		return nil
	}
	if text.UsesClientFacts() {
		t.need(image.NeedsClientFacts)
	}
	t.count(path, &t.variableCount, text.Variables(), maxTenantVariables, "variables")
	return text
}
