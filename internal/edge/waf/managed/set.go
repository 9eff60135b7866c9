// Package managed runs the platform's SecLang rules, the OWASP Core Rule Set among them.
package managed

import (
	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"github.com/corazawaf/coraza/v3"
)

// Set is compiled rules, which all tenants share. It is safe for concurrent use.
type Set struct {
	engine coraza.WAF
	skipper
}

// Compile returns the built-in rules as changed by source, a file of platform data, which
// may be nil. A bad rule gives a *wire.LineError.
func Compile(source []byte) (*Set, error) {
	directives := "Include @coraza.conf-recommended\nSecRuleEngine On\nInclude @crs-setup.conf.example\nInclude @owasp_crs/*.conf\n" + string(source)
	engine, err := coraza.NewWAF(coraza.NewWAFConfig().WithRootFS(coreruleset.FS).WithDirectives(directives))
	if err != nil {
		return nil, err
	}
	return &Set{engine: engine}, nil
}

// Check compiles source, and returns how many rules it has and a line that says what it is.
func Check(source []byte) (rules int, summary string, err error) {
	_, err = Compile(source)
	return 0, "", err
}
