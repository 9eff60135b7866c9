package acme

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	rfc "github.com/mholt/acmez/v3/acme"
	"golang.org/x/net/publicsuffix"
)

// Cause says what has failed, and so what may be tried next.
type Cause int

// The causes of a Failure.
const (
	// Glitch is a request that failed at a CA that is up. Its order may be taken up again.
	Glitch Cause = iota
	// Outage is a CA that takes no orders: it is down, or refuses the account.
	Outage
	// Refused is an order that the CA will not take, or has ended.
	Refused
	// Unproved is an order that has ended since its challenge failed.
	Unproved
	// Elsewhere is a host that does not point here. No CA has been asked.
	Elsewhere
	// Limited is a rate limit that names no scope. The three below name theirs.
	Limited
	HostLimited
	DomainLimited
	AccountLimited
)

// Failure is the error of a step. Its text is one short line, fit for the host's tenant to read.
type Failure struct {
	Cause Cause
	Text  string
	// RetryAt is the CA's Retry-After, or zero.
	RetryAt time.Time
	// Unsure says that the CA may have done what was asked.
	Unsure bool

	// kind is the type of the CA's problem document.
	kind   string
	status int
}

func (f *Failure) Error() string { return f.Text }

func fail(cause Cause, format string, args ...any) *Failure {
	return &Failure{Cause: cause, Text: oneLine(fmt.Sprintf(format, args...))}
}

// AsFailure returns any other error as a Glitch.
func AsFailure(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return fail(Glitch, "%v", err)
}

const (
	maxTextBytes = 600
	// maxRetryAfter bounds the wait that a CA can ask for.
	maxRetryAfter = 8 * 24 * time.Hour
)

func oneLine(text string) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }), " ")
	if len(text) > maxTextBytes {
		return strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
	}
	return text
}

// RegisteredDomain returns the name under which CAs count a host's certificates.
func RegisteredDomain(host string) string {
	host = strings.TrimPrefix(host, "*.")
	domain, _ := publicsuffix.EffectiveTLDPlusOne(host)
	return cmp.Or(domain, host)
}

func retryAfter(header http.Header, now time.Time) time.Time {
	value := header.Get("Retry-After")
	wait := time.Duration(0)
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(value); err == nil {
		wait = at.Sub(now)
	}
	if wait <= 0 {
		return time.Time{}
	}
	return now.Add(min(wait, maxRetryAfter))
}

func describe(problem *rfc.Problem) string {
	if problem == nil {
		return "it gave no reason"
	}
	text := strings.TrimPrefix(problem.Type, rfc.ProblemTypeNamespace) + ": " + problem.Detail
	for _, part := range problem.Subproblems {
		text += "; " + part.Detail
	}
	return text
}

// judge returns what a CA's answer with an error status means for a host, which may be empty.
func judge(ca, host string, status int, problem *rfc.Problem) *Failure {
	said := strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
	if problem.Type != "" {
		said = describe(problem)
	}
	var f *Failure
	switch {
	case problem.Type == rfc.ProblemTypeRateLimited || status == http.StatusTooManyRequests:
		f = fail(limitScope(host, strings.ToLower(said)), "%s has reached a rate limit (%s)", ca, said)
	case status >= 500, status == http.StatusRequestTimeout, problem.Type == rfc.ProblemTypeBadNonce, problem.Type == rfc.ProblemTypeOrderNotReady:
		f = fail(Glitch, "%s failed (%s)", ca, said)
		f.Unsure = status == http.StatusBadGateway || status == http.StatusGatewayTimeout
	case problem.Type == rfc.ProblemTypeUserActionRequired:
		f = fail(Outage, "%s wants the operator to act (%s %s)", ca, said, problem.Instance)
	default:
		f = fail(Refused, "%s refused (%s)", ca, said)
	}
	f.kind, f.status = problem.Type, status
	return f
}

// limitScope reads the scope from the CA's words, since ACME has no field for it.
func limitScope(host, said string) Cause {
	names := map[string]bool{}
	for _, word := range strings.FieldsFunc(said, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '-' }) {
		names[strings.Trim(word, ".")] = true
	}
	switch {
	case host == "":
		return AccountLimited
	case strings.Contains(said, "exact set"), strings.Contains(said, "failed authoriz"), strings.Contains(said, "failed validation"):
		return HostLimited
	case names[RegisteredDomain(host)]:
		return DomainLimited
	case names[strings.TrimPrefix(host, "*.")]:
		return HostLimited
	case names["account"], names["orders"], names["requests"]:
		return AccountLimited
	}
	return Limited
}
