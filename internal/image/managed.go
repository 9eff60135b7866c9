package image

// MaxBodyLimit is the most of a body that managed rules inspect, and MaxParanoia their highest level.
const (
	MaxBodyLimit = 8 << 20
	MaxParanoia  = 4
)

// The actions of an override. Images hold these numbers, and those below.
const (
	OverrideScore = iota
	OverrideOff
	OverrideLog
	OverrideBlock
)

// OverrideNames has the actions as tenant files write them.
var OverrideNames = []string{"score", "off", "log", "block"}

// ExclusionField is a part of a request or a response that an exclusion can name.
type ExclusionField byte

// Those up to ExcludeResponseHeader have names.
const (
	ExcludeArg ExclusionField = iota
	ExcludeQueryParam
	ExcludePostArg
	ExcludeJSON
	ExcludeHeader
	ExcludeCookie
	ExcludeArgName
	ExcludeHeaderName
	ExcludeCookieName
	ExcludeResponseHeader
	ExcludePath
	ExcludeURL
	ExcludeBody
	ExcludeXML
	ExcludeUpload
	ExcludeResponseBody
)

// ExclusionFieldNames has the fields as tenant files write them.
var ExclusionFieldNames = []string{
	"arg", "query_param", "post_arg", "json", "header", "cookie", "arg_name", "header_name", "cookie_name", "response_header",
	"path", "url", "body", "xml", "upload", "response_body",
}

func (f ExclusionField) String() string { return ExclusionFieldNames[f] }

// Named reports whether a request may have many of the field, each with a name.
func (f ExclusionField) Named() bool { return f <= ExcludeResponseHeader }

// Caseless reports whether the field's names ignore letter case. Images have those in lower case.
func (f ExclusionField) Caseless() bool {
	return f >= ExcludeHeader && f <= ExcludeResponseHeader && f != ExcludeArgName
}

// How an exclusion compares names.
const (
	NameEquals = iota
	NameBeginsWith
	NameEndsWith
	NameContains
)
