package match

// The numbers of parts, operators and transforms are in images, and never change.

// Part is what a condition looks at: its field, in a tenant file.
type Part uint8

// The parts of a request.
const (
	Path Part = iota
	URL
	Query
	QueryParam
	FileName
	FileExtension
	Header
	Cookie
	PostArg
	Body
	Host
	Method
	Scheme
	HTTPVersion
	TLSVersion
	ClientIP
	SocketIP
	ClientPort
	ServerPort
	Country
	Device
	Bot
	BotName
	Reputation
	BodySize
)

// PartNames has the name of each Part.
var PartNames = [...]string{
	"path", "url", "query", "query_param", "file_name", "file_extension", "header", "cookie", "post_arg", "body",
	"host", "method", "scheme", "http_version", "tls_version", "client_ip", "socket_ip", "client_port", "server_port",
	"country", "device", "bot", "bot_name", "reputation", "body_size",
}

func (p Part) String() string { return PartNames[p] }

// Named reports whether the part needs a name. Only such a part can come several times.
func (p Part) Named() bool { return p == QueryParam || p == Header || p == Cookie || p == PostArg }

// OfPath reports whether the part is the normalised path, or a piece of it.
func (p Part) OfPath() bool { return p == Path || p == FileName || p == FileExtension }

// IsAddress reports whether the part is an IP address.
func (p Part) IsAddress() bool { return p == ClientIP || p == SocketIP }

// IsClientFact reports whether an image that looks at the part has to name image.NeedsClientFacts.
func (p Part) IsClientFact() bool { return Bot <= p && p <= BodySize }

func (p Part) decoded() bool { return p.OfPath() || p == QueryParam || p == PostArg }

func (p Part) ofBody() bool { return p == Body || p == PostArg }

// Operator is how a condition compares.
type Operator uint8

// The operators.
const (
	Equals Operator = iota
	Contains
	BeginsWith
	EndsWith
	Regex
	Wildcard
	Exists
	InCIDR
	LengthLessThan
	LengthLessOrEqual
	LengthGreaterThan
	LengthGreaterOrEqual
	InSet
)

// OperatorNames has the name of each Operator.
var OperatorNames = [...]string{
	"equals", "contains", "begins_with", "ends_with", "regex", "wildcard", "exists", "in_cidr",
	"length_less_than", "length_less_or_equal", "length_greater_than", "length_greater_or_equal", "in_set",
}

func (o Operator) String() string { return OperatorNames[o] }

// OfLength reports whether the operator compares a number of bytes.
func (o Operator) OfLength() bool { return LengthLessThan <= o && o <= LengthGreaterOrEqual }

// Transform is a change made to a request's value before it is compared.
type Transform uint8

// The transforms.
const (
	Lowercase Transform = iota
	Uppercase
	Trim
	RemoveNulls
	URLEncode
	URLDecode
)

// TransformNames has the name of each Transform.
var TransformNames = [...]string{"lowercase", "uppercase", "trim", "remove_nulls", "url_encode", "url_decode"}

func (t Transform) String() string { return TransformNames[t] }
