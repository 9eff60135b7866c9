package translate

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/match/bots"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of what conditions compare with. docs/conditions.md lists them.
const (
	maxComparands = 100_000 // in a condition
	maxComparand  = 4 << 10
	maxRegexps    = 2000
	// maxTenantComparands counts each star of a wildcard too.
	maxTenantComparands = 500_000
	// maxTenantRegexpSize counts instructions.
	maxTenantRegexpSize = 200_000
)

// comparison is a condition as far as its values depend on it.
type comparison struct {
	// path is the operator's.
	path       string
	part       match.Part
	operator   match.Operator
	transforms []match.Transform
}

// choices returns the values of a part that has only a few, or nil.
func choices(part match.Part) []string {
	switch part {
	case match.Scheme:
		return []string{"http", "https"}
	case match.HTTPVersion:
		return []string{"0.9", "1.0", "1.1", "2.0", "3.0"}
	case match.TLSVersion:
		return []string{"1.0", "1.1", "1.2", "1.3"}
	case match.Device:
		return []string{"mobile", "desktop"}
	case match.Bot:
		return bots.ClassNames[:]
	case match.Reputation:
		return []string{match.Listed}
	}
	return nil
}

// fitsPart reports whether the operator makes sense for the part, and settles how it is done.
func (t *translation) fitsPart(c *comparison) bool {
	switch enumerated := choices(c.part) != nil || c.part == match.Country; {
	case (c.operator == match.InCIDR || c.operator == match.InSet) && !c.part.IsAddress():
		t.fail(c.path, `%s is not an address; use %q with client_ip or socket_ip`, c.part, c.operator)
		return false
	case c.part == match.BodySize && !c.operator.OfLength():
		t.fail(c.path, `body_size cannot be tested with %q; use "larger_than" or "smaller_than", with a size such as 10MiB`, c.operator)
		return false
	case c.part == match.Bot && c.operator == match.Exists:
		t.fail(c.path, `every client has a class of bot; use "equals: [good, bad, unknown]" for any bot, or "equals: none"`)
		return false
	case c.part == match.BodySize, c.operator == match.InSet:
		c.transforms = nil
	case enumerated && c.operator != match.Equals && c.operator != match.Exists:
		t.fail(c.path, `%s cannot be tested with %q; use "equals", with one value or a list`, c.part, c.operator)
		return false
	case enumerated:
		c.transforms = nil // its values are taken in any letter case
	case c.part.IsAddress() && (c.operator == match.Equals || c.operator == match.InCIDR):
		c.operator, c.transforms = match.InCIDR, nil // an address has several spellings
	}
	return true
}

// comparands returns the values in the form that a request's will have.
func (t *translation) comparands(c *comparison, values []string) []string {
	if len(values) == 0 || len(values) > maxComparands {
		t.fail(c.path, "the condition has %d values; give it from 1 to %d", len(values), maxComparands)
		return nil
	}
	out, count := make([]string, len(values)), len(values)
	for i := 0; i < len(values) && !t.exhausted(); i++ {
		var err error
		if len(values[i]) > maxComparand {
			err = fmt.Errorf("the value is over %s; shorten it", tenant.Size(maxComparand))
		} else if out[i], err = c.canonical(values[i]); err == nil && c.operator == match.Regex {
			err = t.regexp(out[i])
		} else if c.operator == match.InSet {
			err = t.knownSet(out[i])
		}
		if err != nil {
			t.fail(tenant.IndexPath(c.path, i), "%v", err)
		}
		if t.size += len(out[i]) + 16; c.operator == match.Wildcard {
			count += strings.Count(out[i], "*")
		}
	}
	t.count(c.path, &t.comparandCount, count, maxTenantComparands, "values in its conditions, counting each star of a wildcard")
	return out
}

func (c *comparison) canonical(value string) (string, error) {
	whole := c.operator == match.Equals || c.operator == match.Wildcard
	fromStart := whole || c.operator == match.BeginsWith
	switch {
	case c.operator == match.InCIDR:
		return canonicalRange(value)
	case c.operator == match.Regex && c.part == match.Path:
		return rootedRegexp(value), nil
	case c.operator == match.Regex, c.operator == match.InSet:
	case choices(c.part) != nil:
		return canonicalChoice(c.part, value)
	case c.part == match.Country:
		return canonicalCountry(value)
	case c.part.OfPath():
		return c.canonicalPath(value, fromStart)
	case c.part == match.Query && fromStart:
		return strings.TrimPrefix(value, "?"), nil
	case c.part == match.URL && fromStart && strings.HasPrefix(value, "/"):
		return "", fmt.Errorf(`a url starts with its scheme, so %s would never match; test "path" instead`, tenant.Quote(value))
	case len(c.transforms) > 0:
	case c.part == match.Method:
		return strings.ToUpper(value), nil
	case c.part == match.Host && c.operator == match.Equals:
		return canonicalHostValue(value)
	case c.part == match.Host, c.part == match.BotName:
		return strings.ToLower(value), nil
	case (c.part == match.ClientPort || c.part == match.ServerPort) && c.operator == match.Equals:
		port, err := strconv.ParseUint(value, 10, 16)
		if err != nil {
			return "", fmt.Errorf("%s is not a port; write a number up to 65535, or a list of them", tenant.Quote(value))
		}
		return strconv.FormatUint(port, 10), nil
	}
	return value, nil
}

func (c *comparison) canonicalPath(value string, fromStart bool) (string, error) {
	text := value
	if !slices.Contains(c.transforms, match.URLEncode) {
		text = match.DecodePath(value)
	}
	switch {
	case c.operator == match.Wildcard && strings.Count(text, "*") != strings.Count(value, "*"):
		return "", errors.New(`a wildcard cannot match a star alone; use "regex"`)
	case strings.ContainsAny(text, `;\`) || strings.Contains(text, "//") || strings.Contains(text, "/../") || strings.Contains(text, "/./"):
		return "", fmt.Errorf(`a path is tested with no semicolon, backslash, dot segment or repeated slash, so %s would never match; test "url", which is as the client sent it`, tenant.Quote(value))
	case !fromStart:
	case c.part == match.FileExtension:
		return strings.TrimPrefix(text, "."), nil
	case c.part == match.Path && !strings.HasPrefix(text, "/") && (c.operator != match.Wildcard || !strings.HasPrefix(text, "*")):
		return "/" + text, nil
	}
	return text, nil
}

// rootedRegexp gives the path's leading slash to a regexp such as ^old/, which could not match without it.
func rootedRegexp(source string) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	flags, rest, anchored := strings.Cut(source, "^")
	if !anchored || flags != "" && flags != "(?i)" || len(rest) < 2 || strings.Trim(rest[:2], letters) != "" {
		return source
	}
	return flags + "^/" + rest
}

func canonicalRange(value string) (string, error) {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(value))
	if address, alone := netip.ParseAddr(strings.TrimSpace(value)); alone == nil && address.Zone() == "" {
		prefix, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return "", fmt.Errorf("%s is not an address or a range; write one such as 192.0.2.0/24, or a list of them in brackets", tenant.Quote(value))
	}
	if mapping := 128 - 32; prefix.Addr().Is4In6() && prefix.Bits() >= mapping {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mapping)
	}
	return prefix.Masked().String(), nil
}

func canonicalChoice(part match.Part, value string) (string, error) {
	text := strings.ToLower(value)
	if part == match.HTTPVersion || part == match.TLSVersion {
		if text = strings.TrimLeft(text, "htplsv/ "); len(text) == 1 {
			text += ".0"
		}
	}
	if !slices.Contains(choices(part), text) {
		return "", fmt.Errorf("%s is never %s; use one of %s", part, tenant.Quote(value), strings.Join(choices(part), ", "))
	}
	return text, nil
}

func canonicalCountry(value string) (string, error) {
	code := strings.ToUpper(value)
	switch {
	case code == "UK":
		return "", errors.New(`no country has the code "UK"; did you mean "GB"?`)
	case len(code) != 2 || strings.Trim(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "":
		return "", fmt.Errorf("%s is not a country's code; write two letters, such as DE, or ZZ for an address that has no country", tenant.Quote(value))
	}
	return code, nil
}

func canonicalHostValue(value string) (string, error) {
	host, err := tenant.CanonicalHost(value)
	if err == nil && strings.HasPrefix(host, "*") {
		err = fmt.Errorf(`no host equals %s; use "wildcard"`, tenant.Quote(value))
	}
	return host, err
}

// regexp checks a regexp, and counts it against the tenant's limits.
func (t *translation) regexp(source string) error {
	if t.regexps[source] || len(t.regexps) > maxRegexps || t.regexpSize > maxTenantRegexpSize {
		return nil // it is good, or the limit has been reported
	}
	size, err := match.CheckRegexp(source)
	if t.regexpSize += size; err != nil {
		return err
	}
	if t.regexps == nil {
		t.regexps = map[string]bool{}
	}
	if t.regexps[source] = true; len(t.regexps) > maxRegexps || t.regexpSize > maxTenantRegexpSize {
		return fmt.Errorf(`the tenant has over %d different regexes, or over %d instructions in them; use "equals", "begins_with" or "wildcard" for some`, maxRegexps, maxTenantRegexpSize)
	}
	return nil
}
